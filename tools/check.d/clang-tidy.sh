# shellcheck shell=bash disable=SC2154
# clang-tidy on every C++ file that the build compiles, and on the kernels as HIP and as CUDA.

# The build's flags are GCC's, and libstdc++ 12 itself calls a function that it marks deprecated.
tidy=(clang-tidy-22 --quiet --config-file=.clang-tidy --extra-arg=-Wno-unknown-{warning-option,pragmas,cuda-version}
  --extra-arg=-Wno-deprecated-declarations --removed-arg=-f{vect-cost-model=dynamic,no-tree-loop-distribute-patterns})
cuda=${CUDA_HOME:-/usr/local/cuda}

host_code() {
  project_files '*.cpp' | grep -Ff <(sed -n "s|.*\"file\": \"$PWD/\([^\"]*\)\".*|\1|p" build/compile_commands.json) |
    xargs -n 1 -P "$(nproc)" "${tidy[@]}" -p build
}

# kernels LEFT_OUT FLAG...: every kernel header but those matching LEFT_OUT. They bring in their target's arch layer.
kernels() {
  project_files src/kernels | grep -vE "/arch/|$1" | sed 's|src/\(.*\)|#include "\1"|' >"$scratch/kernels.cpp"
  "${tidy[@]}" "$scratch/kernels.cpp" -- -std=c++20 -I"$PWD/src" --cuda-device-only -nogpulib "${@:2}"
}

check "clang-tidy, host" host_code
for arch in gfx942 gfx950 gfx1030 gfx1100 gfx1201; do
  check "clang-tidy, kernels for $arch" kernels 'hopper|producer_consumer' -x hip -nogpuinc --offload-arch="$arch"
done
if [[ -f $cuda/include/cuda.h ]]; then
  check "clang-tidy, kernels for sm_90a" kernels '^$' -x cuda --cuda-path="$cuda" --offload-arch=sm_90a
else
  skip "clang-tidy, kernels for sm_90a" "no CUDA headers in $cuda"
fi
