# shellcheck shell=bash
# The C++ and shell linters.

apt_install clang-format-22 clang-tidy-22 shellcheck
