#pragma once

#include "timing/model.h"

namespace fattn::sim::timing {

enum class Detail : u8 {
  kSummary,
  kListing,  // adds every instruction of the hot loop with its stalls
  kJson,     // one line
};

Detail detail_named(std::string_view name);

std::string profile(const Launch& launch, const Card& card, const Recording& recording,
                    const Estimate& estimate, Detail detail);

}  // namespace fattn::sim::timing
