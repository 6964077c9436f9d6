# shellcheck shell=bash
# Sixteen threads on two simulated GPUs and the CPU, under ThreadSanitizer.

build_sanitized() {
  cmake -S . -B build-tsan -G Ninja -DFATTN_SANITIZE=thread -DCMAKE_CXX_FLAGS_RELEASE=-O0 --log-level=WARNING
  cmake --build build-tsan --parallel "$(nproc)" --target fattn_host_tests
}

check "build with TSan" build_sanitized
# GCC 12's TSan cannot place its shadow memory under a recent kernel's address randomisation.
check "host library under TSan" \
  tools/simulate gfx942,gfx1100 setarch --addr-no-randomize build-tsan/fattn_host_tests "[threads]"
