# shellcheck shell=bash
# Attention in depth on the CPU, and the test harness itself.

check "CPU" env FATTN_TEST_DEVICE=cpu FATTN_TEST_KERNELS=20 build/fattn_tests
