# shellcheck shell=bash disable=SC2154
# The wheel and an install from git, each in a clean environment outside the checkout.

# works_after_install PYTHON REQUIREMENT
works_after_install() {
  local environment
  environment=$(mktemp -d -p "$scratch")
  "$1" -m venv "$environment"
  cd "$environment" || return
  bin/pip install --quiet "$2"
  # The README's example.
  awk '/^```/ && inside {exit} inside; /^```python/ {inside = 1}' "$root/README.md" | bin/python
  PATH=$environment/bin:$PATH fattn selftest --quick
}

small_enough() { (($(stat -c %s "$scratch"/fattn-*.whl) <= 5000000)); }

check "manylinux_2_28 wheel" tools/wheel "$scratch"
check "wheel of at most 5 MB" small_enough
check "wheel on Python 3.10" works_after_install "$toolchains/wheel/bin/python" "$scratch"/fattn-*.whl
check "pip install from git" works_after_install "$toolchains/python/bin/python" "git+file://$root"
