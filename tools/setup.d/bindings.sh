# shellcheck shell=bash
# The toolchains of the Rust, Go and Julia bindings. cgo uses the system's C compiler.

cargo clippy --version &>/dev/null || conda_install rust rust
conda_install go go-nocgo=1.26
conda_install julia julia=1.12
