# shellcheck shell=bash
# What the attention steps of tools/check share. docs/numerics.md describes the tags and variables.

# simulated ROCM ARCH FILTER [VARIABLE=VALUE...]
simulated() {
  env FATTN_TEST_DEVICE=hip:0 "${@:4}" tools/simulate --rocm "$1" "$2" build/fattn_tests "$3"
}

# Small calls take the small tile and give each decode worker one block, so a second run forces the other case.
crowded=(FATTN_TEST_CANDIDATE=0 FATTN_SIM_COMPUTE_UNITS=2)

# in_depth ARCH
in_depth() {
  check "simulated $1" simulated 7 "$1" "~[harness]"
  check "simulated $1, large tile" simulated 7 "$1" "[tiles]" "${crowded[@]}"
}

# whole_matrix ARCH SEED [ROCM...]
whole_matrix() {
  local rocm
  for rocm in "${@:3}"; do
    check "simulated $1, hipRTC $rocm, all" simulated "$rocm" "$1" "[full],~[harness]" \
      FATTN_TEST_SEED="$2$rocm"00 FATTN_TEST_KERNELS=30
    check "simulated $1, hipRTC $rocm, large tile" simulated "$rocm" "$1" "~[harness]~[random]" "${crowded[@]}"
  done
}

# fits ROCM ARCH FILTER: no kernel uses scratch, and where the card's LDS phases are known, no hot loop
# loses over 2% of its LDS cycles to bank conflicts
fits() {
  simulated "$@" FATTN_SIM_PROFILE=json 2>&1 | python3 -c '
import json, sys
lines = sys.stdin.readlines()
print(*(line for line in lines if not line.startswith("{")), sep="")
launches = [json.loads(line) for line in lines if line.startswith("{")]
bad = [launch for launch in launches
       if launch["scratch_bytes"] or (launch["phases_known"] and launch["conflict_share"] > 0.02)]
print(*bad, sep="\n")
sys.exit(bool(bad) or not launches)'
}
