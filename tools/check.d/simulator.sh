# shellcheck shell=bash disable=SC2154
# The simulator itself: instructions, planted faults, the stand-in runtime and its declarations.

check "simulator" tools/simulate gfx942 build/fattn_simulator_tests
check "fattn-launch and tools/simulate" tests/simulator/launcher_test.sh "$scratch"
check "simulator's HIP interface against HIP 7's headers" c++ -std=c++20 -fsyntax-only -D__HIP_PLATFORM_AMD__ \
  -isystem "$toolchains/rocm7/include" -I tools/simulator tests/headers/simulator.cpp
