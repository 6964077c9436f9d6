# shellcheck shell=bash
# The CPU device's threads and tiles, and the instruction sets that the other steps do not choose.

# The linker may keep any copy of a weak function, so one that two sets share could run where it cannot.
sets_share_no_function() {
  local set
  for set in avx2 avx512; do
    find "build/src/cpu/CMakeFiles/fattn_cpu_$set.dir" -name '*.o' -exec nm --demangle --defined-only {} + |
      awk -v set="$set" '$2 == "W" && $0 !~ "(::|xsimd_)" set "::" {print; shared = 1} END {exit shared || NR == 0}'
  done
}

check "CPU threads and tiles" build/fattn_tests "[cpu]"
if [[ $(uname -m) == x86_64 ]]; then
  check "instruction sets share no function" sets_share_no_function
  check "CPU, SSE2" env FATTN_TEST_DEVICE=cpu FATTN_CPU_ISA=baseline build/fattn_tests "[smoke],[cpu]~[f32-drift]"
  if grep -qw avx512bw /proc/cpuinfo; then
    check "CPU, AVX2" env FATTN_TEST_DEVICE=cpu FATTN_CPU_ISA=avx2 build/fattn_tests "[smoke],[cpu]~[f32-drift]"
  else
    skip "CPU, AVX-512" "this processor lacks it"
  fi
fi
