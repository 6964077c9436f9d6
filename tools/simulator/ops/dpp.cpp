#include "ops/vector_part.h"

namespace fattn::sim {
namespace {

// The lane that `lane` reads under a mode with the argument `n`, or -1. A row is 16 lanes.
using Mode = int (*)(int lane, int n);

constexpr std::pair<std::string_view, Mode> kModes[] = {
    {"row_shl", [](int lane, int n) { return lane % 16 + n < 16 ? lane + n : -1; }},
    {"row_shr", [](int lane, int n) { return lane % 16 >= n ? lane - n : -1; }},
    {"row_ror", [](int lane, int n) { return (lane & ~15) | ((lane - n) & 15); }},
    {"row_share", [](int lane, int n) { return (lane & ~15) | n; }},
    {"row_newbcast", [](int lane, int n) { return (lane & ~15) | n; }},
    {"row_xmask", [](int lane, int n) { return lane ^ n; }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"row_bcast", [](int lane, int n) { return n == 15 ? (lane & ~15) - 1 : (lane & ~31) - 1; }},
    {"wave_shl", [](int lane, int) { return lane < 63 ? lane + 1 : -1; }},
    {"wave_shr", [](int lane, int) { return lane - 1; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) & 63; }},
    {"wave_ror", [](int lane, int) { return (lane - 1) & 63; }},
};

bool take_pattern(Binding& binding, Dpp& dpp) {
  for (const char* name : {"quad_perm", "dpp8"}) {
    const std::vector<int> picks = binding.take_list(name);
    const int group = static_cast<int>(picks.size());
    if (group == 0) continue;
    for (int lane = 0; lane < kMaxLanes; ++lane)
      dpp.from[lane] = static_cast<i8>(lane - lane % group + picks[lane % group]);
    dpp.zero_if_invalid = group == 8;
    return true;
  }
  for (const auto& [name, mode] : kModes) {
    const std::optional<std::string> argument = binding.take(name);
    if (!argument) continue;
    const int n = argument->empty() ? 0 : std::stoi(*argument);
    for (int lane = 0; lane < kMaxLanes; ++lane) dpp.from[lane] = static_cast<i8>(mode(lane, n));
    return true;
  }
  return false;
}

}  // namespace

std::shared_ptr<const Dpp> take_dpp(Binding& binding) {
  Dpp dpp{};
  if (!take_pattern(binding, dpp)) return nullptr;
  const u64 rows = binding.take_integer("row_mask", 15);
  const u64 banks = binding.take_integer("bank_mask", 15);
  for (int lane = 0; lane < kMaxLanes; ++lane) {
    if (bit(rows, lane / 16) && bit(banks, lane / 4 % 4)) dpp.enabled |= u64{1} << lane;
  }
  dpp.zero_if_invalid |= binding.take_flag("bound_ctrl");
  dpp.reads_inactive = binding.take_flag("fi");
  return std::make_shared<const Dpp>(dpp);
}

}  // namespace fattn::sim
