# shellcheck shell=bash
# No scratch and few bank conflicts in every row of the tile tables, with both versions of hipRTC.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

for arch in gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1151 gfx1201; do
  for rocm in 6 7; do
    [[ $arch$rocm == gfx9506 ]] || check "tile tables, $arch, hipRTC $rocm" fits "$rocm" "$arch" "[tile-tables]"
  done
done
