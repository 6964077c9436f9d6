#!/usr/bin/env bash
# Runs one step script for tools/check, which exports $logs. The script sees common.sh, `check`, `skip` and an
# empty folder $scratch, and starts in the repository root.
set -uo pipefail
# shellcheck source=tools/scripts/common.sh
source "$(dirname "$0")/common.sh"
: "${logs:?run this through tools/check}"

# Prints "passed failed skipped" from the closing lines of Catch2, pytest, cargo test and the like.
count_tests() {
  awk '/^All tests passed \(/ {n["passed"] += $(NF - 2)}
       /^test cases:|^test result:|^=* ?[0-9]+ (passed|failed|skipped)/ {
         for (i = 2; i <= NF; i++) {word = $i; sub(/[,;]$/, "", word); n[word] += $(i - 1)}
       }
       END {print n["passed"] + 0, n["failed"] + 0, n["skipped"] + 0}' "$1"
}

# check NAME COMMAND...: a command whose output shows no test counts is one test
check() {
  local name=$1 log=$logs/${1//[^[:alnum:]]/-}.log start=$SECONDS verdict=ok passed failed skipped
  shift
  # errexit applies inside a shell function only where its status is not being tested.
  set +e
  (set -e; "$@") >"$log" 2>&1 </dev/null
  local status=$?
  set -e
  read -r passed failed skipped < <(count_tests "$log")
  if ((status != 0)); then
    verdict=FAIL
    ((failed > 0)) || failed=1
    tail -n 60 "$log"
  elif ((passed + skipped == 0)); then
    passed=1
  fi
  echo "$passed $failed $skipped" >>"$logs/counts"
  printf '%-4s %-52s %4d s  (%d ok, %d bad, %d not run)\n' "$verdict" "$name" $((SECONDS - start)) \
    "$passed" "$failed" "$skipped"
}

# skip NAME REASON
skip() {
  echo "0 0 1" >>"$logs/counts"
  printf 'skip %-52s %s\n' "$1" "$2"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(
  set -e
  # shellcheck source=/dev/null
  source "$1"
)
status=$?
((status == 0)) || check "$1 ran to its end" false
