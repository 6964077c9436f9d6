#pragma once

#include "cpu/simd/product.h"
#include "cpu/simd/rows.h"
#include "cpu/tile.h"
#include "plan/descriptor.h"

// Copies of the caller's rows as floats, padded with zeros to whole vectors. Past here nothing knows of
// types, strides or pages.

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {

struct Tensor {
  const HeadView& view;
  fattn_dtype type;
  int channels;

  FATTN_INLINE int vectors() const { return divide_up(channels, kLanes); }

  FATTN_INLINE void read(float* to, const char* row) const {
    store(to + (vectors() - 1) * kLanes, Floats(0));
    load_row(to, row, view.strides[kChannelAxis], channels, type);
  }
  FATTN_INLINE void write(char* row, const float* from) const {
    store_row(row, view.strides[kChannelAxis], from, channels, type);
  }

  // Rows of one head lie too far apart for the processor to foresee them.
  FATTN_INLINE void prefetch(const char* row) const {
    const i64 stride = view.strides[kChannelAxis];
    if (stride > 4) return;
    for (i64 byte = 0; byte < channels * stride; byte += 64) __builtin_prefetch(row + byte);
    __builtin_prefetch(row + (channels - 1) * stride);
  }
};

template <int Rank>
FATTN_INLINE char* query_address(const View<Rank>& view, const Sequence& s, Row row) {
  return view.address(s.index, s.query_slot.start + row.query, row.head);
}

// Room for one vector's worth of rows on their way into or out of a panel.
struct LaneRows {
  alignas(64) float floats[kLanes * kMaxHeadDim];

  FATTN_INLINE Block block() { return {floats, kMaxHeadDim}; }
};

// Reads `keys` of a sequence whose pages are valid, then zeros up to a multiple of kRowStep. It prefetches no
// further than `key_limit`.
void stage_keys(Block to, const Tensor& tensor, const AttentionParams& p, const Sequence& s, int kv_head,
                Range keys, int key_limit);

// Reads the tile's rows, then zeros up to a multiple of kLanes.
void stage_queries(Block to, const Tensor& tensor, const AttentionParams& p, const Sequence& s,
                   const Tile& tile, int first, int count);

// A panel has a row for each channel and a column for each of up to kPanel rows of the tile.
FATTN_INLINE Block panel_of(float* panels, const Tensor& tensor, int first_row) {
  return {panels + first_row * tensor.vectors() * kLanes, kPanel};
}

// Puts kLanes rows, from the tile's `first` on, into their panel.
void rows_to_lanes(float* panels, const Tensor& tensor, int first, Block rows);

void stage_panels(float* panels, const Tensor& tensor, const AttentionParams& p, const Sequence& s,
                  const Tile& tile);

// Calls `visit(index, floats)` for each row that the panels hold.
template <class Visit>
FATTN_INLINE void for_each_panel_row(float* panels, const Tensor& tensor, int rows, const Visit& visit) {
  LaneRows lanes;
  for (int first = 0; first < rows; first += kLanes) {
    const float* columns = panel_of(panels, tensor, first - first % kPanel).data + first % kPanel;
    transpose(lanes.floats, kMaxHeadDim, columns, kPanel, tensor.vectors() * kLanes, kLanes);
    for (int i = 0; i < lesser(kLanes, rows - first); ++i) visit(first + i, lanes.block().row(i));
  }
}

// Writes `values` to `queries` of every head that reads `kv_head`.
void fill_rows(const Tensor& tensor, const AttentionParams& p, const Sequence& s, int kv_head, Range queries,
               const float* values);

FATTN_INLINE void zero(float* floats, i64 count) { __builtin_memset(floats, 0, count * sizeof(float)); }

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE
