#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "machine/workgroup.h"

namespace fattn::sim::timing {

// Follows the first wave of a workgroup at a small part of the cost of executing it. It runs only the
// instructions that steer branches or serve its goal. A branch that depends on tensor data falls through.
class Scout {
 public:
  enum class Goal : u8 {
    kLength,
    kAddresses,
    kTables,  // carries out the stores that need no tensor data, as a later launch may be steered by them
  };

  struct Load {
    u32 instruction, position;  // in the program, and along the wave's path
    u32 bytes;
    u64 address;  // of the first active lane
  };

  struct Path {
    u32 length = 0;  // in instructions
    u32 effort = 0;  // in instructions run, with an allowance for starting the wave
    std::vector<Load> loads;
  };

  Scout(const Launch& launch, Goal goal);

  // Nothing if the wave faults or never ends without its tensor data or its fellow waves.
  std::optional<Path> follow(u64 workgroup);
  bool runs(size_t instruction) const { return next_needed_[instruction] == instruction; }
  // Whether any load or store meets the goal.
  bool has_accesses() const { return has_accesses_; }

 private:
  Goal goal_;
  bool has_accesses_ = false;
  Options options_;
  Dispatch dispatch_;
  Workgroup group_;
  std::unique_ptr<Wave> wave_;
  std::vector<u32> next_needed_;  // for each instruction: itself, or the first after it that must run
  std::vector<bool> needs_values_;
};

}  // namespace fattn::sim::timing
