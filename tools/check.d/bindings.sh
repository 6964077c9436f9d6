# shellcheck shell=bash disable=SC2154
# The Rust, Go and Julia bindings: linters, tests on the CPU and a simulated gfx942, and use from another project.
# shellcheck source=tools/scripts/snippets.sh
source tools/scripts/snippets.sh

export PATH=$toolchains/go/bin:$toolchains/julia/bin:$toolchains/rust/bin:$PATH
export FATTN_LIBRARY=$root/build/libfattn.so
export CARGO_TARGET_DIR=$root/build/rust CARGO_NET_OFFLINE=true
export CC=cc CGO_ENABLED=1 GOTOOLCHAIN=local GOPROXY=off GOFLAGS=-buildvcs=false GOEXPERIMENT=cgocheck2
export JULIA_DEPOT_PATH=$root/build/julia: JULIA_PKG_OFFLINE=true

simulated() { FATTN_TEST_DEVICE=hip:0 tools/simulate gfx942 "$@"; }

# outside LANGUAGE EXAMPLE: enters a new folder, with the program of docs/bindings.md, which is also the example
outside() {
  snippet docs/bindings.md "$1" | diff - "bindings/$1/$2"
  mkdir "$scratch/$1"
  cp "bindings/$1/$2" "$scratch/$1"
  cd "$scratch/$1" || return
}

# works COMMAND...: it gives the answer, and says what is wrong with a library that it cannot use
works() {
  prints 1.5 "$@"
  { FATTN_LIBRARY=$scratch/absent.so "$@" 2>&1 || true; } | grep 'absent.so'
  { FATTN_LIBRARY=$scratch/newer.so "$@" 2>&1 || true; } | grep 'ABI version 999'
}
cc -shared -xc - -o "$scratch/newer.so" <<<'int fattn_abi_version(void) { return 999; }'

crate=(--manifest-path bindings/rust/Cargo.toml)
rust_lint() {
  cargo fmt --check "${crate[@]}"
  cargo clippy --all-targets "${crate[@]}" -- -D warnings
}
rust_outside() {
  outside rust examples/attention.rs
  cargo init --name outside --vcs none
  cargo add --path "$root/bindings/rust"
  mv attention.rs src/main.rs
  works cargo run --quiet
}
check "rust: rustfmt and clippy" rust_lint
check "rust: CPU" cargo test "${crate[@]}"
check "rust: simulated gfx942" simulated cargo test "${crate[@]}" --test operations
check "rust: from another project" rust_outside

go_lint() {
  prints "" gofmt -l bindings/go
  go vet -C bindings/go ./...
}
go_outside() {
  outside go example/main.go
  go mod init outside
  go mod edit -require fattn@v0.0.0 -replace fattn="$root/bindings/go"
  works go run .
}
check "go: gofmt and vet" go_lint
check "go: CPU" go test -C bindings/go -count 1
check "go: simulated gfx942" simulated go test -C bindings/go -count 1
check "go: from another project" go_outside

julia=(julia --startup-file=no --depwarn=error --optimize=0)
julia_outside() {
  outside julia examples/attention.jl
  # The package needs nothing from a registry, so none is fetched.
  "${julia[@]}" --project=. -e 'using Pkg; empty!(Pkg.Registry.DEFAULT_REGISTRIES); Pkg.develop(path=ARGS[1])' \
    "$root/bindings/julia"
  works "${julia[@]}" --project=. attention.jl
}
check "julia: CPU" "${julia[@]}" --project=bindings/julia bindings/julia/test/runtests.jl
check "julia: simulated gfx942" simulated "${julia[@]}" --project=bindings/julia bindings/julia/test/runtests.jl
check "julia: from another project" julia_outside
