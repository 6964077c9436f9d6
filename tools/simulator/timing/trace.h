#pragma once

#include <vector>

#include "machine/launch.h"

namespace fattn::sim::timing {

// One executed wave-instruction, reduced to what its duration depends on.
struct Step {
  u32 instruction;  // index in the program
  u16 bytes;        // that travel between the vector cache and the L2
  u8 lds_cycles;
  u8 address_cycles;  // in the vector cache
};

struct Tally {
  double executed = 0, lds_cycles = 0, conflict_cycles = 0;
};

struct Trace {
  u64 workgroup = 0;
  std::vector<std::vector<Step>> waves;
  std::vector<Tally> tallies;  // for each instruction of the program
  u64 steps = 0;
};

// Executes those workgroups, with all their effects on memory.
std::vector<Trace> trace_workgroups(const Launch& launch, Options options,
                                    const std::vector<u64>& workgroups);

}  // namespace fattn::sim::timing
