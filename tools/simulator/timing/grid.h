#pragma once

#include <span>
#include <vector>

#include "timing/card.h"

namespace fattn::sim::timing {

// How long a workgroup takes alone on its unit, and among `Spread::crowd` like it.
struct Duration {
  double alone, crowded;
};

struct Spread {
  int slots;  // workgroups that a unit holds
  int crowd;
  double dispatch_cycles;  // between two workgroups of one die
};

struct Schedule {
  std::vector<double> starts;
  double end = 0;
  double busy = 0;  // summed over units, while they hold a workgroup
};

// Workgroups go round the dies in turn, whatever their load. A die gives each to its emptiest unit.
Schedule schedule_grid(const Card& card, const Spread& spread, std::span<const Duration> workgroups);

}  // namespace fattn::sim::timing
