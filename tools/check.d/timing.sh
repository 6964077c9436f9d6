# shellcheck shell=bash disable=SC2154
# The timing model as its users meet it. Its unit tests run with the simulator's.

benches() {
  tools/simulate --profile summary "$1" build/fattn bench --heads 4 --dim 128 --length 2048 --causal \
    >"$scratch/bench" 2>&1
  cat "$scratch/bench"
  grep -q "times modelled on" "$scratch/bench" && grep -q "hot loop" "$scratch/bench"
}
tabulates() { build/venv/bin/python tools/bench/amd_table.py gfx950 --only "small grid" | grep "% of peak"; }

check "modelled bench, gfx942" benches gfx942
check "modelled bench, gfx1100" benches gfx1100
check "table of modelled speed" tabulates
