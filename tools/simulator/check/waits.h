#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "isa/target.h"
#include "machine/access.h"

namespace fattn::sim {

// A wave's memory instructions that no wait has covered yet. The interpreter completes each one at once; the
// hardware need not, so touching a register that one of them writes is a fault.
class Waits {
 public:
  void reset(const Target& target);

  void check(const Instruction& instruction) const {
    if (pending_.intersects(instruction.reads) || pending_.intersects(instruction.writes))
      explain(instruction);
  }
  bool full(Queue queue) const { return queues_[queue].size >= capacity_[queue]; }
  std::array<u8, kQueues> room_for_one(Queue queue) const;
  void issue(const Instruction& instruction, std::span<const LdsAccess> accesses);
  // `landed` hears of each direct-to-LDS load that this completes.
  void retire(const std::array<u8, kQueues>& limits, const std::function<void(const LdsAccess&)>& landed);
  void for_each_lds_access(const std::function<void(const LdsAccess&)>& visit) const;

 private:
  static constexpr u32 kRingSize = 64;

  struct Entry {
    const Instruction* instruction;
    size_t accesses;
    std::array<LdsAccess, 2> lds;
  };
  struct Ring {
    u32 first = 0, size = 0;
    std::array<Entry, kRingSize> entries;

    const Entry& operator[](u32 age) const { return entries[(first + age) % kRingSize]; }
  };

  void explain(const Instruction& instruction) const;

  RegisterSet pending_;
  std::array<u8, kQueues> capacity_{};
  std::array<Ring, kQueues> queues_;
};

}  // namespace fattn::sim
