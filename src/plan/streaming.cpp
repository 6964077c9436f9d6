#include "plan/streaming.h"

#include <bit>

namespace fattn {

std::vector<fattn_dtype> floating_types(fattn_dtype first) {
  std::vector<fattn_dtype> types{FATTN_F16, FATTN_BF16, FATTN_F32};
  std::ranges::stable_partition(types, [&](fattn_dtype type) { return type == first; });
  return types;
}

void refuse_option(bool set, std::string_view setter, std::string_view operation) {
  require(!set, "fattn_desc_set_{} does not apply to {}", setter, operation);
}

TokenTiling tile_tokens(int64_t tokens, int heads, int channels, int pairs, int width) {
  const int sizes = channels | pairs;
  width = std::min(width, sizes % 8 == 0 ? 8 : sizes % 4 == 0 ? 4 : 1);
  const int units = std::max(divide_up(channels, 2 * width), 1);
  // Rounding down leaves no thread idle: the rest loop.
  const int threads =
      static_cast<int>(std::bit_floor<uint32_t>(std::clamp(heads * units, 1, kStreamThreads)));
  const int per_workgroup = kStreamThreads / threads;
  return {.tokens = static_cast<int>(tokens),
          .tokens_per_sweep = static_cast<int>(kMaxGridThreads / kStreamThreads) * per_workgroup,
          .thread_shift = std::countr_zero<uint32_t>(threads),
          .width = width,
          .units = Divisor::of(units)};
}

int workgroups_for(const TokenTiling& tiling) {
  return workgroups_for(tiling.tokens, kStreamThreads >> tiling.thread_shift);
}

}  // namespace fattn
