# shellcheck shell=bash disable=SC2154
# libFuzzer on the C ABI, the cache entry reader and the manifest and config readers; FUZZ_SECONDS each.

build_fuzzers() {
  apt_install clang-22 libclang-rt-22-dev
  cmake -S . -B build-fuzz -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
    -DFATTN_SANITIZE=fuzzer-no-link,address,undefined -DCMAKE_CXX_FLAGS_RELEASE=-O1 --log-level=WARNING
  cmake --build build-fuzz --parallel "$(nproc)" --target fuzz_abi fuzz_cache_entry fuzz_manifest
}

fuzz() {
  mkdir -p "$scratch/$1"
  cp tools/docker/manifest.json tests/deployment/config.json "$scratch/$1"
  "build-fuzz/fuzz_$1" -max_total_time="${FUZZ_SECONDS:-120}" -timeout=20 -artifact_prefix=build-fuzz/ "$scratch/$1"
}

check "build the fuzzers" build_fuzzers
for name in abi cache_entry manifest; do check "fuzz $name" fuzz "$name"; done
