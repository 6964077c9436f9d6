# shellcheck shell=bash disable=SC2154
# The library built for AArch64, and the self-test of its NEON code under QEMU.

under_qemu() {
  apt_install g++-aarch64-linux-gnu qemu-user
  cmake -S . -B build/aarch64 -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DFATTN_BUILD_TESTS=OFF
  cmake --build build/aarch64
  qemu-aarch64 -L /usr/aarch64-linux-gnu build/aarch64/fattn selftest --device cpu
}

if [[ $(uname -m) == x86_64 ]]; then check "CPU, NEON under QEMU" under_qemu; fi
