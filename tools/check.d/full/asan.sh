# shellcheck shell=bash disable=SC2154
# The host tests and three fuzzers (FUZZ_SECONDS each) under AddressSanitizer and UndefinedBehaviorSanitizer.

build_sanitized() {
  apt_install clang-22 libclang-rt-22-dev
  cmake -S . -B build-asan -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
    -DFATTN_SANITIZE=fuzzer-no-link,address,undefined -DCMAKE_CXX_FLAGS_RELEASE=-O1 --log-level=WARNING
  cmake --build build-asan --parallel "$(nproc)" --target fattn_host_tests fuzz_abi fuzz_cache_entry fuzz_manifest
}

fuzz() {
  mkdir -p "$scratch/$1"
  cp tools/docker/manifest.json tests/deployment/config.json "$scratch/$1"
  "build-asan/fuzz_$1" -max_total_time="${FUZZ_SECONDS:-120}" -timeout=20 -artifact_prefix=build-asan/ "$scratch/$1"
}

check "build with ASan and UBSan" build_sanitized
check "host library under ASan and UBSan" \
  env ASAN_OPTIONS=allocator_may_return_null=1 tools/simulate gfx942,gfx1100 build-asan/fattn_host_tests
for name in abi cache_entry manifest; do check "fuzz $name" fuzz "$name"; done
