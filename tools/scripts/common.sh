# shellcheck shell=bash
# Sourced by the scripts in tools/: the two folders they work in, and installers that skip what is present.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Downloaded toolchains, shared by every checkout of this user. cmake/Dependencies.cmake looks here too.
toolchains=${FATTN_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/fattn-tools}

say() { printf '== %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# apt_install PACKAGE...
apt_install() {
  local package missing=()
  command -v dpkg-query >/dev/null || {
    say "no apt here: make sure that your distribution's equivalents of these are installed: $*"
    return
  }
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing with apt: ${missing[*]}"
  as_root apt-get -qq update || say "some apt sources did not answer; going on with the others"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install \
    --no-install-recommends "${missing[@]}" >/dev/null
}

# once NAME RECIPE COMMAND...: runs COMMAND with the folder $toolchains/NAME as its last argument, unless that
# folder was already completed from the same RECIPE text. Concurrent callers wait for each other.
once() {
  local folder=$toolchains/$1 recipe=$2
  shift 2
  mkdir -p "$toolchains"
  (
    flock 9
    [[ -f $folder/.recipe && $(<"$folder/.recipe") == "$recipe" ]] && exit
    rm -rf "$folder"
    "$@" "$folder"
    printf '%s\n' "$recipe" >"$folder/.recipe"
  ) 9>"$folder.lock"
}

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

conda_create() {
  local folder=${*: -1} specs=("${@:1:$#-1}") client
  client=$(conda_client) || die "${specs[*]} comes from conda-forge: install micromamba, mamba or conda first"
  say "installing from conda-forge into $folder: ${specs[*]}"
  "$client" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "${specs[@]}" >/dev/null
}

# conda_install NAME SPEC...: the environment $toolchains/NAME
conda_install() { once "$1" "${*:2}" conda_create "${@:2}"; }

configure() { cmake -S "$root" -B "$root/build" -G Ninja --log-level=WARNING "$@"; }

# build_targets [TARGET...]: builds in build/, configured with the tests and the simulator
build_targets() {
  grep -qsx 'FATTN_BUILD_TESTS:BOOL=ON' "$root/build/CMakeCache.txt" || configure -DFATTN_BUILD_TESTS=ON
  cmake --build "$root/build" --parallel "$(nproc)" ${1:+--target "$@"}
}

# project_files [PATTERN...]: the project's own files, committed or not
project_files() { git -C "$root" ls-files --cached --others --exclude-standard -- "$@"; }
