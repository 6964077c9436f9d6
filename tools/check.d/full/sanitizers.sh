# shellcheck shell=bash
# The host library under AddressSanitizer with UndefinedBehaviorSanitizer, and under ThreadSanitizer.

# sanitized FOLDER SANITIZERS [CATCH2_ARGUMENT...]
sanitized() {
  cmake -S . -B "$1" -G Ninja -DFATTN_SANITIZE="$2" -DCMAKE_CXX_FLAGS_RELEASE=-O1 --log-level=WARNING
  cmake --build "$1" --parallel "$(nproc)" --target fattn_host_tests
  # setarch: GCC 12's sanitizers cannot place their shadow memory under a recent kernel's randomisation.
  ASAN_OPTIONS=allocator_may_return_null=1 TSAN_OPTIONS="allocator_may_return_null=1 ignore_noninstrumented_modules=1" \
    tools/simulate gfx942,gfx1100 setarch --addr-no-randomize "$1/fattn_host_tests" "${@:3}"
}

check "ASan and UBSan" sanitized build-asan address,undefined
check "TSan" sanitized build-tsan thread "[threads],[boundary]"
