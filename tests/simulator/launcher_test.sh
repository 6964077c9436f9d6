#!/usr/bin/env bash
# Usage: tests/simulator/launcher_test.sh SCRATCH
# fattn-launch on one of libfattn's own code objects, and what it and tools/simulate say to bad input.
set -euo pipefail
scratch=$1

# refuses TEXT COMMAND...: fails by itself, not by a signal, and says TEXT
refuses() {
  local status=0
  "${@:2}" 2>"$scratch/said" >/dev/null || status=$?
  if ((status == 0 || status > 2)) || ! grep -qF -- "$1" "$scratch/said"; then
    echo "${*:2}: status $status, expected '$1' in: $(<"$scratch/said")"
    exit 1
  fi
}

# This kernel leaves poison from a register in the first word of its first buffer.
FATTN_DUMP_DIR=$scratch tools/simulate gfx942 build/fattn_simulator_tests "Fresh registers*" >/dev/null
object=$(echo "$scratch"/*.hsaco)
head -c 16 /dev/zero >"$scratch/words"
buffers=("inout:$scratch/words" "out:16384:$scratch/out")
FATTN_SIM_CHECKS=none build/fattn-launch --block 1 "$object" "${buffers[@]}"
[[ $(od -An -N4 -tx4 "$scratch/words") == *7fc17fc1 && $(stat -c %s "$scratch/out") == 16384 ]]
[[ $(build/fattn-launch --list "$object") == "test for gfx942"* ]]

head -c 1000 "$object" >"$scratch/short"
refuses "cut short" build/fattn-launch "$scratch/short"
refuses "not a linked AMDGPU code object" build/fattn-launch build/fattn-launch
refuses "cannot read $scratch/missing" build/fattn-launch "$scratch/missing"
refuses "no kernel 'other'" build/fattn-launch --kernel other "$object"
refuses "'f32' is not an argument" build/fattn-launch "$object" f32
refuses "'-1' is not a number in its range" build/fattn-launch "$object" u32:-1
refuses "the kernel allows 256" build/fattn-launch --block 257 "$object" "${buffers[@]}"
refuses "out of bounds" build/fattn-launch "$object" u64:0 u64:0

refuses "must look like gfx942" tools/simulate mi300 true
refuses "must be 6 or 7" tools/simulate --rocm 5 gfx942 true
refuses "target 'gfx803' is not simulated" tools/simulate gfx803 build/fattn info
refuses "no check 'wait'" tools/simulate --checks wait gfx942 build/fattn info
refuses "FATTN_SIM_COMPUTE_UNITS is '0'" tools/simulate --compute-units 0 gfx942 build/fattn info
