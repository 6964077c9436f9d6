#pragma once

#include "timing/aiter/calls.h"

namespace fattn::sim::timing {

struct CalibrationOptions {
  std::string published, current;  // checkouts: of the commit that published the table, and of a later one
  std::vector<std::string> cards{"MI300X", "MI355X", "MI308X"};
  int every = 1;  // takes every nth shape
  bool fit = false, rows = false;
};

// Prints the model's error against AITER's table. Returns whether every median is within a tenth.
bool calibrate(const CalibrationOptions& options);

}  // namespace fattn::sim::timing
