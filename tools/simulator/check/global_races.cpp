#include "check/global_races.h"

#include <algorithm>

namespace fattn::sim {
namespace {

// A byte's state: the ways in which it was used, and above them the span that used it.
constexpr u32 kRead = 1;
constexpr u32 kWritten = 2;
constexpr u32 kUpdated = 4;  // coherently
constexpr u32 kSwapped = 8;
constexpr u32 kSeveral = 16;  // by more than one workgroup
constexpr u32 kSpanShift = 5;
constexpr u32 kUses = kRead | kWritten | kUpdated | kSwapped;

u32 conflicts_of(u32 use) {
  switch (use) {
    case kRead: return kWritten | kUpdated;
    case kWritten: return kUses;
    case kUpdated: return kRead | kWritten;
    default: return kWritten;
  }
}

u32 use_of(Transfer transfer, Sharing sharing) {
  if (sharing == Sharing::kPlain) return transfer == Transfer::kLoad ? kRead : kWritten;
  // A coherent load, like a swap, conflicts only with plain stores.
  return sharing == Sharing::kCompareSwap || transfer == Transfer::kLoad ? kSwapped : kUpdated;
}

}  // namespace

u32 GlobalRaces::next_state(u32 state, u32 use, const Agent& agent, u64 address) const {
  const u32 own = agent.span << kSpanShift | use;
  if (state == 0) return own;
  const Span& span = spans_[state >> kSpanShift];
  const bool several = (state & kSeveral) != 0;
  if (!several && span.workgroup == agent.workgroup)
    return use == kWritten ? own | (state & kUses) : state | use;
  if ((state & conflicts_of(use)) == 0) return state | use | kSeveral;

  // Of several users only one is remembered, so any acquire is taken to cover them.
  const bool ordered = (state & kWritten) != 0 ? span.released_at != 0 && span.released_at < agent.acquired_at
                                               : agent.acquired_at != 0;
  if (!ordered) {
    fail("global race: {} {} address {:#x} in this launch, with no release and acquire since",
         several ? "another workgroup" : fmt::format("workgroup {}", span.workgroup),
         (state & conflicts_of(use) & ~kRead) != 0 ? "wrote" : "read", address);
  }
  return use == kRead ? state : own;
}

void GlobalRaces::access(Agent& agent, const Region& region, const GlobalAccess& access, u64 lanes,
                         Transfer transfer, Sharing sharing) {
  const std::lock_guard lock(mutex_);
  if (agent.span == 0) {
    agent.span = spans_.size();
    spans_.push_back({agent.workgroup});
  }
  const Mapping& shadow =
      shadows_.try_emplace(region.base, region.size * sizeof(u32), Mapping::Fill::kZeros).first->second;
  const u32 use = use_of(transfer, sharing);
  // Neighbouring bytes are nearly always in one state, so the last transition is kept.
  u32 from = 0;
  u32 to = next_state(from, use, agent, 0);
  for (int lane : Lanes(lanes)) {
    u32* states = reinterpret_cast<u32*>(shadow.data()) + (access.address[lane] - region.base);
    const u32 bytes = access.bytes_of(lane);
    u32 differing = 0;
    for (u32 i = 0; i < bytes; ++i) differing |= states[i] ^ from;
    if (differing == 0) {
      if (to != from) std::fill_n(states, bytes, to);
      continue;
    }
    for (u32 i = 0; i < bytes; ++i) {
      if (states[i] != from) to = next_state(from = states[i], use, agent, access.address[lane] + i);
      states[i] = to;
    }
  }

  if (use == kWritten) {
    agent.written_back = !needs_write_back_;
  } else if (sharing != Sharing::kPlain && transfer != Transfer::kLoad && agent.written_back) {
    spans_[agent.span].released_at = ++clock_;
    agent.span = 0;
    agent.written_back = false;
  }
}

void GlobalRaces::acquire(Agent& agent) {
  const std::lock_guard lock(mutex_);
  agent.acquired_at = ++clock_;
}

}  // namespace fattn::sim
