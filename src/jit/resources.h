#pragma once

#include <string_view>

#include "base/target.h"

namespace fattn {

// What the one kernel of a code object takes.
struct Resources {
  int registers = 0;      // vector registers of a lane, accumulators included
  int scratch_bytes = 0;  // of a lane: spills and arrays that did not stay in registers
};

Resources read_resources(Platform platform, std::string_view code);

}  // namespace fattn
