# shellcheck shell=bash
# clang-format on C and C++, shellcheck on the scripts.

formatted() { project_files '*.h' '*.c' '*.cpp' | xargs clang-format-22 --dry-run --Werror; }
scripts_clean() {
  project_files | xargs grep -lIE '^(#!.*bash|# shellcheck shell=bash)' | grep -v '\.md$' |
    xargs shellcheck --external-sources
}

check clang-format formatted
check shellcheck scripts_clean
