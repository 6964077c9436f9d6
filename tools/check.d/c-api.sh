# shellcheck shell=bash disable=SC2154
# The header as C99 and C++, the ABI baseline, and the C examples against the installed tree.
# shellcheck source=tools/scripts/snippets.sh
source tools/scripts/snippets.sh

strict=(-Wall -Wextra -Wpedantic -Werror)

header_is_clean() {
  cc -std=c99 "${strict[@]}" -Wconversion -Wstrict-prototypes -fsyntax-only -xc include/fattn.h
  c++ -std=c++11 "${strict[@]}" -Wconversion -Wold-style-cast -fsyntax-only -xc++ include/fattn.h
}

exports_match_baseline() {
  diff <(grep -oP 'fattn_\w+(?=\()' tools/abi/baseline.txt | sort) \
    <(nm --dynamic --defined-only --just-symbols build/libfattn.so | sort)
  grep -qx "$(objdump -p build/libfattn.so | awk '$1 == "SONAME" {print $2}')" tools/abi/baseline.txt
}

# The tree is moved after it is installed, as a package manager would.
install_tree() {
  cmake --install build --prefix "$scratch/staged"
  mv "$scratch/staged" "$scratch/prefix"
  cp -r bindings/c "$scratch/project"
}

by_cmake() {
  cmake -S "$scratch/project" -B "$scratch/cmake" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
  cmake --build "$scratch/cmake"
  "$scratch/cmake/engine" cpu
}

# with_pkg_config SOURCE PROGRAM
with_pkg_config() {
  local flags
  PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name fattn.pc)")
  export PKG_CONFIG_PATH
  read -ra flags < <(pkg-config --cflags --libs fattn)
  cc -std=c99 "${strict[@]}" "$1" "${flags[@]}" -lm -Wl,-rpath,"$(pkg-config --variable=libdir fattn)" -o "$2"
}

by_pkg_config() {
  with_pkg_config "$scratch/project/engine.c" "$scratch/engine"
  "$scratch/engine" cpu 124 1 16 15
}

documented_program() {
  snippet docs/c-api.md c >"$scratch/first.c"
  with_pkg_config "$scratch/first.c" "$scratch/first"
  prints 1.5 "$scratch/first"
}

check "fattn.h is clean as C99 and C++" header_is_clean
check "baseline and bindings match fattn.h" tools/abi/update.py --check
check "exported symbols match the baseline" exports_match_baseline
check "install" install_tree
check "C engine, by CMake package" by_cmake
check "C engine, by pkg-config" by_pkg_config
check "C engine, simulated gfx942" tools/simulate gfx942 "$scratch/engine" hip:0
check "program in docs/c-api.md" documented_program
