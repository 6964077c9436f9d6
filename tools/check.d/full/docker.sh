# shellcheck shell=bash disable=SC2154
# The Dockerfile's steps without Docker, then its installed tree on a simulated GPU.

prefix=$scratch/fattn

serves_without_compiling() {
  FATTN_CACHE_DIR=$prefix/cache FATTN_LOG=1 tools/simulate "$1" "$prefix/bin/fattn" bench --device hip:0 \
    --heads 8 --kv-heads 2 --dim 128 --length 70 --causal --repeats 1 2>&1 | tee "$scratch/log"
  grep -q 'fattn: loaded' "$scratch/log" && ! grep -q 'fattn: compiled' "$scratch/log"
}

check "Docker steps: build" tools/docker/steps build "$prefix"
check "Docker steps: warm" tools/with-rocm 7 tools/docker/steps warm "$prefix" gfx942,gfx950 tools/docker/manifest.json
for arch in gfx942 gfx950; do check "Docker steps: warm on simulated $arch" serves_without_compiling "$arch"; done
