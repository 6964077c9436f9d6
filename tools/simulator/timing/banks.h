#pragma once

#include "isa/target.h"
#include "machine/access.h"

namespace fattn::sim::timing {

struct BankCycles {
  int total = 0, conflicts = 0;
};

// The LDS serves a wave in phases, each a fixed set of lanes. A phase takes as many cycles as the most
// different words that its lanes want from one bank.
BankCycles bank_cycles(const LdsAccess& access, Family family, int lanes);

// Whether the family's phases have been measured. The others are assumed to take their lanes in order.
bool phases_known(Family family);

}  // namespace fattn::sim::timing
