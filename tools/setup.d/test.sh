# shellcheck shell=bash
# What the C++ tests and the simulator need.

apt_install llvm-22-dev pkgconf
# The last build made with GCC 12, so it links with any newer compiler too.
conda_install catch2 --no-deps catch2=3.4.0
# NVRTC needs no GPU, so the tests compile the NVIDIA kernels everywhere.
[[ $(PATH=$PATH:/sbin ldconfig -p) == *libnvrtc.so.1[23]* ]] || conda_install nvrtc cuda-nvrtc=13.0
