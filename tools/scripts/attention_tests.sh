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
