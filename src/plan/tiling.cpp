#include "plan/tiling.h"

#include <algorithm>

#include "base/error.h"
#include "plan/descriptor.h"

namespace fattn {
namespace {

// As many units as keep their keys and values in a third of L2, in sections of even size.
int section_size(const AttentionParams& params, int64_t units, int units_per_key_head, const Target& target) {
  const int64_t head_bytes =
      mean_length(params.keys, params.sequences) * (params.head_dim + params.value_dim) * 2;
  int64_t fitting =
      std::max<int64_t>(1, target.l2_bytes / 3 / std::max<int64_t>(head_bytes, 1)) * units_per_key_head;
  fitting = divide_up(units, divide_up(units, fitting));
  // These cards deal workgroups out to eight L2 caches in turn: a multiple of 8 keeps each unit on one.
  const bool eight_caches = target.family == Family::cdna3 || target.family == Family::cdna4;
  return static_cast<int>(eight_caches ? round_up<int64_t>(fitting, 8) : fitting);
}

void require_countable(int64_t items) {
  require(items <= kMaxTokens,
          "the call needs {} workgroups, past the limit of {}: pass fewer sequences at a time", items,
          kMaxTokens);
}

}  // namespace

int64_t mean_length(const SequenceLayout& layout, int sequences) {
  return std::min(layout.starts ? layout.rows / std::max(sequences, 1) : layout.rows, layout.max_length);
}

Tiling tile_rows_of(const SequenceLayout& layout, const AttentionParams& params, int pack, int tile_rows,
                    const Target& target) {
  const int units = params.heads / pack;
  const int64_t rows = int64_t{layout.rows} * pack, sequences = params.sequences;
  const int64_t tiles =
      layout.starts ? rows / tile_rows + sequences : divide_up<int64_t>(rows, tile_rows) * sequences;
  require_countable(tiles * units);
  return {.pack = Divisor::of(pack),
          .units = Divisor::of(units),
          .section = section_size(params, layout.starts ? units : units * sequences,
                                  params.group.value / pack, target),
          .items = static_cast<int>(tiles * units),
          .short_queries = -1};
}

Grid item_grid(int64_t items, int height) {
  require_countable(items);
  return {static_cast<uint32_t>(std::min<int64_t>(items, kGridWidth)), static_cast<uint32_t>(height),
          static_cast<uint32_t>(divide_up<int64_t>(items, kGridWidth))};
}

}  // namespace fattn
