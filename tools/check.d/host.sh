# shellcheck shell=bash disable=SC2154
# The C boundary, the JIT, the cache, the fattn command and warmed deployments.

export LD_LIBRARY_PATH=$toolchains/nvrtc/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} # where the machine has no CUDA

declarations_agree() { c++ -std=c++20 -fsyntax-only -Iinclude -Isrc "$@"; }

check "HIP declarations against the real header" \
  declarations_agree -D__HIP_PLATFORM_AMD__ -isystem "$toolchains/rocm7/include" tests/headers/hip.cpp
cuda_include=${CUDA_HOME:-/usr/local/cuda}/include
if [[ -f $cuda_include/cuda.h ]]; then
  check "CUDA declarations against the real header" declarations_agree -isystem "$cuda_include" tests/headers/cuda.cpp
else
  skip "CUDA declarations against the real header" "no cuda.h in $cuda_include"
fi
check "NVIDIA's kernels compile" \
  build/fattn warmup --arch sm_80,sm_90a --heads 8 --dim 128 --dtype bf16 --backward
check "tools/quickstart" tools/quickstart
check "host library" tools/simulate gfx942,gfx1100 build/fattn_host_tests
check "command, cache and deployment" build/venv/bin/python -m pytest tests/deployment -m "not slow"
