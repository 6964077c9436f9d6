# shellcheck shell=bash disable=SC2154
# The simulator against other compilers, Triton and hipRTC 6, and our declarations against HIP 6's headers.

# This version's wheel also holds the only packaged copy of HIP 6's headers.
triton=triton==3.3.1
install_triton() {
  say "installing with pip into $1: $triton"
  "$toolchains/python/bin/python" -m pip install --quiet --no-compile --no-deps --root-user-action ignore \
    --target "$1" "$triton"
}
apt_install lld-22
once triton "$triton" install_triton

check "simulator, Triton's attention" env PYTHONPATH="$toolchains/triton" TRITON_CACHE_DIR="$scratch" \
  TRITON_HIP_LLD_PATH=/usr/bin/ld.lld-22 build/venv/bin/python -m pytest -q tests/simulator/test_triton.py
check "simulator, hipRTC 6" tools/simulate --rocm 6 gfx942 build/fattn_simulator_tests
check "declarations against HIP 6's headers" c++ -std=c++20 -fsyntax-only -D__HIP_PLATFORM_AMD__ \
  -isystem "$toolchains/triton/triton/backends/amd/include" -I include -I src -I tools/simulator \
  tests/headers/hip.cpp tests/headers/simulator.cpp
