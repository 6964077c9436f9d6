#include "plan/tiling.h"

#include <algorithm>

#include "base/error.h"
#include "plan/descriptor.h"

namespace fattn {
namespace {

// A long tile that starts late leaves the card idle. Tiles that are all short would not repay the sorting.
bool repays_sorting(const SequenceLayout& layout, const AttentionParams& params) {
  constexpr int kMostSequences = 32, kLeastLength = 256;
  const MaskShape& shape = params.shape;
  const int reach = shape.chunk.value > 0 ? std::min(shape.left, shape.chunk.value) : shape.left;
  return layout.starts && params.sequences > 1 && params.sequences <= kMostSequences &&
         std::min<int64_t>(mean_length(layout, params.sequences), reach) >= kLeastLength;
}

// Sections of even size, of about `wanted` units.
int even_section(int64_t units, int64_t wanted, const Target& target) {
  const int64_t size = divide_up(units, divide_up(units, wanted));
  // These cards deal workgroups out to eight L2 caches in turn: a multiple of 8 keeps each unit on one.
  const bool eight_caches = target.family == Family::cdna3 || target.family == Family::cdna4;
  return static_cast<int>(eight_caches ? round_up<int64_t>(size, 8) : size);
}

// As many units as keep their keys and values in a third of L2.
int64_t units_in_cache(const AttentionParams& params, int units_per_key_head, const Target& target) {
  const int64_t head_bytes =
      mean_length(params.keys, params.sequences) * (params.head_dim + params.value_dim) * 2;
  return std::max<int64_t>(1, target.l2_bytes / 3 / std::max<int64_t>(head_bytes, 1)) * units_per_key_head;
}

void require_countable(int64_t items) {
  require(items <= kMaxTokens,
          "the call needs {} workgroups, past the limit of {}: pass fewer sequences at a time", items,
          kMaxTokens);
}

Tiling cut(const SequenceLayout& layout, const AttentionParams& params, int units, int pack, int tile_rows,
           int64_t section, const Target& target) {
  const int64_t sequences = params.sequences;
  const int64_t rows = int64_t{layout.rows} * pack;
  const int64_t tiles =
      layout.starts ? rows / tile_rows + sequences : divide_up<int64_t>(rows, tile_rows) * sequences;
  require_countable(tiles * units);
  return {.pack = Divisor::of(pack),
          .units = Divisor::of(units),
          .section = even_section(layout.starts ? units : units * sequences, section, target),
          .items = static_cast<int>(tiles * units),
          .short_queries = -1,
          .longest_first = repays_sorting(layout, params)};
}

}  // namespace

int64_t mean_length(const SequenceLayout& layout, int sequences) {
  return std::min(layout.starts ? layout.rows / std::max(sequences, 1) : layout.rows, layout.max_length);
}

Tiling tile_rows_of(const SequenceLayout& layout, const AttentionParams& params, int pack, int tile_rows,
                    const Target& target) {
  return cut(layout, params, params.heads / pack, pack, tile_rows,
             units_in_cache(params, params.group.value / pack, target), target);
}

// Under a causal mask, a section of two rounds of items pairs each long one with a short one, and ends level.
Tiling tile_keys_of(const AttentionParams& params, int units, int tile_rows, int resident,
                    const Target& target) {
  const int64_t tiles =
      divide_up<int64_t>(std::max<int64_t>(mean_length(params.keys, params.sequences), 1), tile_rows);
  return cut(params.keys, params, units, 1, tile_rows,
             divide_up<int64_t>(2 * target.compute_units * resident, tiles), target);
}

Grid item_grid(int64_t items, int height) {
  require_countable(items);
  return {static_cast<uint32_t>(std::min<int64_t>(items, kGridWidth)), static_cast<uint32_t>(height),
          static_cast<uint32_t>(divide_up<int64_t>(items, kGridWidth))};
}

}  // namespace fattn
