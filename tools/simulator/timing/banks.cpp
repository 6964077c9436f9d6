#include "timing/banks.h"

#include <algorithm>
#include <bit>
#include <span>

namespace fattn::sim::timing {
namespace {

// The phases of a 16-byte read among 32 lanes, where they are not in order.
constexpr u32 kEightLanePhases[] = {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000};
constexpr u32 kSixteenLanePhases[] = {0x0ff0f00f, 0xf00f0ff0};

std::span<const u32> shuffled_phases(Family family) {
  if (family == Family::kCdna4) return kSixteenLanePhases;
  if (family == Family::kCdna3 || family == Family::kRdna3) return kEightLanePhases;
  return {};
}

int phase_cycles(const LdsAccess& access, u64 lanes, u32 banks, u32 words) {
  // A lane's words lie in neighbouring banks, so its first word stands for them all.
  u64 used = 0;
  for (int lane : Lanes(lanes)) used |= u64{1} << (access.address[lane] / 4 & (banks - words));
  if (std::popcount(used) == std::popcount(lanes)) return 1;

  std::array<u32, kMaxLanes> wanted;
  std::array<int, kMaxLanes> depth{};
  auto* end = wanted.begin();
  for (int lane : Lanes(lanes)) {
    const u32 word = access.address[lane] / 4 & -words;
    if (access.transfer != Transfer::kAtomic && std::find(wanted.begin(), end, word) != end) continue;
    *end++ = word;
    ++depth[word & (banks - 1)];
  }
  return std::ranges::max(depth);
}

}  // namespace

BankCycles bank_cycles(const LdsAccess& access, Family family, int lanes) {
  const bool reads = access.transfer == Transfer::kLoad;
  const u32 banks = family == Family::kCdna4 && (reads || access.from_memory) ? 64 : 32;
  const u32 words = std::bit_ceil((access.bytes + 3) / 4);
  BankCycles cycles;
  const auto serve = [&](u64 phase) {
    const int taken = phase_cycles(access, access.lanes & phase, banks, words);
    cycles.total += taken;
    cycles.conflicts += taken - 1;
  };
  if (const auto phases = shuffled_phases(family); reads && words == 4 && !phases.empty()) {
    for (int first = 0; first < lanes; first += 32) {
      for (const u64 phase : phases) serve(phase << first);
    }
  } else {
    const u32 width = banks / words;
    for (u32 first = 0; first < static_cast<u32>(lanes); first += width) serve(low_bits(width) << first);
  }
  return cycles;
}

bool phases_known(Family family) {
  return family == Family::kCdna3 || family == Family::kCdna4 || family >= Family::kRdna3;
}

}  // namespace fattn::sim::timing
