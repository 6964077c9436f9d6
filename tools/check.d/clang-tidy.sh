# shellcheck shell=bash
# clang-tidy on every C++ file that the build compiles, and on the project's headers that those include.

tidy() {
  project_files '*.cpp' | grep -Ff <(sed -n "s|.*\"file\": \"$PWD/\([^\"]*\)\".*|\1|p" build/compile_commands.json) |
    xargs -n 1 -P "$(nproc)" clang-tidy-22 -p build --quiet --extra-arg=-Wno-unknown-warning-option
}

check clang-tidy tidy
