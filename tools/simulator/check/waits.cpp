#include "check/waits.h"

#include <algorithm>

#include "isa/syntax.h"

namespace fattn::sim {

void Waits::reset(const Target& target) {
  pending_ = {};
  for (Ring& ring : queues_) ring.size = 0;
  capacity_ = {63, 63, static_cast<u8>(target.rdna() ? 63 : 15), 63};
}

std::array<u8, kQueues> Waits::room_for_one(Queue queue) const {
  std::array<u8, kQueues> limits{kNoLimit, kNoLimit, kNoLimit, kNoLimit};
  limits[queue] = queue == kScalarQueue ? 0 : capacity_[queue] - 1;
  return limits;
}

void Waits::issue(const Instruction& instruction, std::span<const LdsAccess> accesses) {
  Ring& ring = queues_[instruction.queue];
  Entry& entry = ring.entries[(ring.first + ring.size++) % kRingSize];
  entry.instruction = &instruction;
  entry.accesses = accesses.size();
  std::ranges::copy(accesses, entry.lds.begin());
  pending_ |= instruction.writes;
}

void Waits::retire(const std::array<u8, kQueues>& limits,
                   const std::function<void(const LdsAccess&)>& landed) {
  pending_ = {};
  for (int queue = 0; queue < kQueues; ++queue) {
    Ring& ring = queues_[queue];
    // Scalar loads return in any order, so only a count of zero says anything about them.
    const u32 limit = queue == kScalarQueue && limits[queue] != 0 ? kNoLimit : limits[queue];
    for (; ring.size > limit; --ring.size, ++ring.first) {
      if (ring[0].accesses > 0 && ring[0].lds[0].from_memory) landed(ring[0].lds[0]);
    }
    for (u32 age = 0; age < ring.size; ++age) pending_ |= ring[age].instruction->writes;
  }
}

void Waits::for_each_lds_access(const std::function<void(const LdsAccess&)>& visit) const {
  for (const Ring& ring : queues_) {
    for (u32 age = 0; age < ring.size; ++age) {
      for (size_t i = 0; i < ring[age].accesses; ++i) visit(ring[age].lds[i]);
    }
  }
}

void Waits::explain(const Instruction& instruction) const {
  for (int queue = 0; queue < kQueues; ++queue) {
    // A later entry of an ordered queue may overwrite an earlier one's result.
    const bool ordered = instruction.queue == queue && queue != kScalarQueue;
    for (u32 age = 0; age < queues_[queue].size; ++age) {
      const Instruction& earlier = *queues_[queue][age].instruction;
      if (!earlier.writes.intersects(instruction.reads) &&
          (ordered || !earlier.writes.intersects(instruction.writes)))
        continue;
      earlier.writes.for_each([&](int reg) {
        if (instruction.reads.contains(reg) || instruction.writes.contains(reg)) {
          fail("missing wait: {} may still be in flight from {:#x}: {}", register_name(reg), earlier.offset,
               earlier.text);
        }
      });
    }
  }
}

}  // namespace fattn::sim
