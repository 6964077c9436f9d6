#pragma once

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "kernels/rotary/token.h"
#include "plan/operation.h"
#include "plan/tensors.h"

// What the plans of the kernels that only stream through memory share: merge, rotary, the append and the
// norms.

namespace fattn {

inline constexpr int kStreamThreads = 256;

// Larger jobs loop: HIP counts a grid's threads in 32 bits, and the kernels in 31.
inline constexpr int64_t kMaxGridThreads = int64_t{1} << 30;

inline int workgroups_for(int64_t items, int items_per_workgroup, int threads = kStreamThreads) {
  return static_cast<int>(
      std::min(divide_up<int64_t>(items, items_per_workgroup), kMaxGridThreads / threads));
}

// `first`, then the other two of f16, bf16 and f32.
std::vector<fattn_dtype> floating_types(fattn_dtype first);

// Refuses a common option that is on, but means nothing for `operation`.
void refuse_option(bool set, std::string_view setter, std::string_view operation);

// The widest run (see kernels/run.h) along the last axis that a tensor's layout allows.
template <int Rank>
int widest_run(const View<Rank>& view, fattn_dtype dtype) {
  const int size = dtype_size(dtype);
  if (view.strides[Rank - 1] != size) return 1;
  auto offsets = reinterpret_cast<uintptr_t>(view.data);
  for (int axis = 0; axis < Rank - 1; ++axis) offsets |= view.strides[axis];
  return offsets % std::min(8 * size, 16) == 0 ? 8 : offsets % (4 * size) == 0 ? 4 : 1;
}

// `width` is what the layouts allow; the sizes may lower it.
TokenTiling tile_tokens(int64_t tokens, int heads, int channels, int pairs, int width);
int workgroups_for(const TokenTiling& tiling);

}  // namespace fattn
