# shellcheck shell=bash disable=SC2154
# The commands that the manual shows, on a simulated GPU.
# shellcheck source=tools/scripts/snippets.sh
source tools/scripts/snippets.sh

run_page() {
  cd "$scratch" || return
  snippet "$root/$1" json >plans.json
  PATH=$root/build:$PATH FATTN_CACHE_DIR=$scratch/kernels \
    "$root/tools/simulate" gfx942 bash -euc "$(snippet "$root/$1" sh)"
}

for page in docs/cli.md docs/cache.md; do check "commands in $page" run_page "$page"; done
