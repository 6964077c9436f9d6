# shellcheck shell=bash
# What libfattn.so and the fattn command need. CMake fetches a pinned copy of any library still missing.

apt_install g++ cmake ninja-build libfmt-dev libxxhash-dev libcli11-dev nlohmann-json3-dev
if conda_client >/dev/null; then conda_install xsimd --no-deps xsimd=14.2.0; fi
