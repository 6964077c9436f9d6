#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "machine/workgroup.h"

namespace fattn::sim::timing {

// Follows the first wave of a workgroup at a small part of the cost of executing it, and writes no memory. It
// runs only the instructions that steer branches or, if asked, form addresses. A branch that depends on
// tensor data falls through.
class Scout {
 public:
  enum class Goal : u8 { kLength, kAddresses };

  struct Load {
    u32 instruction, position;  // in the program, and along the wave's path
    u32 bytes;
    u64 address;  // of the first active lane
  };

  struct Path {
    u32 length = 0;  // in instructions
    u32 effort = 0;  // how many of them it ran
    std::vector<Load> loads;
  };

  Scout(const Launch& launch, Goal goal);

  // Nothing if the wave faults or never ends without its tensor data or its fellow waves.
  std::optional<Path> follow(u64 workgroup);

 private:
  Goal goal_;
  Options options_;
  Dispatch dispatch_;
  Workgroup group_;
  std::unique_ptr<Wave> wave_;
  std::vector<u32> next_needed_;  // for each instruction: itself, or the first after it that must run
  std::vector<bool> needs_values_;
};

}  // namespace fattn::sim::timing
