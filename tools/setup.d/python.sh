# shellcheck shell=bash disable=SC2154
# build/venv: a small environment of this checkout that sees the heavy packages of one shared environment.

requirements=$root/bindings/python/requirements-test.txt
# PyPI's torch brings 3 GB of CUDA libraries; this build is a tenth of that.
conda_specs=(python=3.12 pip 'pytorch=2.13.*=cpu_mkl*')

make_python() {
  conda_create "${conda_specs[@]}" "$1"
  say "installing with pip into $1: $(grep -v '^#' "$requirements" | xargs)"
  "$1/bin/python" -m pip install --quiet --no-compile --root-user-action ignore --requirement "$requirements"
}

once python "${conda_specs[*]} $(<"$requirements")" make_python
[[ -x $root/build/venv/bin/python ]] ||
  "$toolchains/python/bin/python" -m venv --without-pip --system-site-packages "$root/build/venv"
ln -sf "$toolchains/python/bin/ruff" "$root/build/venv/bin"

# An editable install by hand, because pip's would build the library a second time.
site=$("$root/build/venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "$root/bindings/python" >"$site/fattn.pth"
ln -sfn ../../../build "$root/bindings/python/fattn/native"
# transformers asks pip's records whether flash-attn is installed.
compgen -G "$site/flash_attn-*.dist-info" >/dev/null ||
  "$root/build/venv/bin/python" -m pip install --quiet --no-deps --no-build-isolation \
    --editable "$root/bindings/python/flash-attn"
