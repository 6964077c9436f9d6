# shellcheck shell=bash disable=SC2154
# build/venv: a small environment of this checkout that sees the heavy packages of one shared environment.

make_python() {
  say "installing with pip into $1: $(grep -v '^[#-]' "$requirements" | xargs)"
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --no-compile --requirement "$requirements"
}

site_packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

requirements=$root/bindings/python/requirements-test.txt
[[ -f $requirements ]] || return 0
python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
once python "$(python3 --version && cat "$requirements")" make_python
[[ -x $root/build/venv/bin/python ]] || python3 -m venv --without-pip "$root/build/venv"
site_packages "$toolchains/python" >"$(site_packages "$root/build/venv")/shared.pth"
