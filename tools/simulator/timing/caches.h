#pragma once

#include <span>
#include <vector>

#include "timing/card.h"

namespace fattn::sim::timing {

// Of the bytes that a load asks of the L2, the shares that must come from further away.
struct Misses {
  float l2 = 1, last_level = 1;
};

// One for each instruction of the program. Replays the first workgroups' loads, in the order of time, through
// least-recently-used caches that start empty. `lengths` has every workgroup's, in any unit.
std::vector<Misses> find_misses(const Launch& launch, const Card& card, std::span<const u32> lengths);

}  // namespace fattn::sim::timing
