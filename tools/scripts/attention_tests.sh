# shellcheck shell=bash
# What the attention steps of tools/check share. docs/numerics.md describes the tags and variables.

# simulated ROCM ARCH FILTER [VARIABLE=VALUE...]
simulated() {
  env FATTN_TEST_DEVICE=hip:0 "${@:4}" tools/simulate --rocm "$1" "$2" build/fattn_tests "$3"
}

# in_depth ARCH: the planner gives small calls the small tile, so the large one is forced in a second run
in_depth() {
  check "simulated $1" simulated 7 "$1" "~[harness]"
  check "simulated $1, large tile" simulated 7 "$1" "[tiles]" FATTN_TEST_CANDIDATE=0
}

# whole_matrix ARCH SEED [ROCM...]
whole_matrix() {
  local rocm
  for rocm in "${@:3}"; do
    check "simulated $1, hipRTC $rocm, all" simulated "$rocm" "$1" "[full],~[harness]" \
      FATTN_TEST_SEED="$2$rocm"00 FATTN_TEST_KERNELS=30
    check "simulated $1, hipRTC $rocm, large tile" simulated "$rocm" "$1" "~[harness]~[random]" \
      FATTN_TEST_CANDIDATE=0
  done
}
