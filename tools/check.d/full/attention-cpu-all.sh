# shellcheck shell=bash
# Every head size, very long and very many sequences, and 3,000 random cases on the CPU.

check "CPU, all" env FATTN_TEST_DEVICE=cpu FATTN_TEST_KERNELS=300 build/fattn_tests "[full],[random]"
