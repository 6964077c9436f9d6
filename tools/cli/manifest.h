#pragma once

#include <string>
#include <vector>

#include "plan/descriptor.h"

namespace fattn::cli {

struct WantedPlan {
  Descriptor descriptor;
  std::string origin;  // for messages, such as "plans.json: line 3"
};

// A manifest is plans, or lists of plans, one after another.
std::vector<WantedPlan> parse_manifest(const std::string& text, const std::string& file);

}  // namespace fattn::cli
