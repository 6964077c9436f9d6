# shellcheck shell=bash
# A few cases of each operation on the other simulated targets, and with the older hipRTC.
# shellcheck source=tools/scripts/attention_tests.sh
source tools/scripts/attention_tests.sh

for arch in gfx906 gfx908:sramecc+:xnack- gfx90a gfx950 gfx1030 gfx1151 gfx1201; do
  check "simulated $arch" simulated 7 "$arch" "[smoke],[subnormal]"
done
for arch in gfx942 gfx1100; do
  check "simulated $arch, hipRTC 6" simulated 6 "$arch" "[smoke]"
done
for pair in 6:gfx942 7:gfx950 7:gfx1100 6:gfx1201; do
  check "scratch and banks, ${pair#*:}, hipRTC ${pair%:*}" fits "${pair%:*}" "${pair#*:}" "[tile-sample]"
done
