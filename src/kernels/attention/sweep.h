#pragma once

#include "kernels/attention/gradient_launch.h"
#include "kernels/attention/work.h"

namespace fattn {

// Where a sequence's rows begin in the arrays of GradientWorkspace.
template <int PadRows>
FATTN_INLINE i64 first_padded_row(const SequenceLayout& queries, int sequence) {
  return queries.starts ? i64{first_tile_of<PadRows>(queries, 1, sequence)} * PadRows
                        : i64{sequence} * round_up(queries.rows, PadRows);
}

// Config::kColumns columns of one query head.
struct ColumnPlace {
  int head, first;
};

// One side of a product in one head: Q or K, or dO or V. Rows count from the sequence's first.
struct SweepTensor {
  const HeadView& view;
  int sequence, start, length, head, channels;

  FATTN_INLINE char* row(u32 index) const {
    return view.address(sequence, start) + index * view.strides[kRowAxis] +
           static_cast<u32>(head) * view.strides[kHeadAxis];
  }
};

// Unless this leads a Sweep, AMD's compiler can leave the parameters in scratch memory.
struct SweepCall {
  const GradientParams& g;
};

// Which rows a Sweep holds, and which columns they meet.
struct SweepPlace {
  Sequence sequence;
  int head;  // of the results
  int first_row;
  Range column_blocks;
  i64 first_padded;
};

// Every gradient kernel holds a tile of rows and sweeps blocks of columns past it. With Config::kKeyRows the
// rows are keys, the columns are the queries of each head of their group, or of a share of it, and the
// results are dK and dV. Otherwise the rows are queries, the columns are keys, and the result is dQ. "Head"
// tensors are Q and K, "value" ones V and dO.
template <class Config>
struct Sweep : SweepCall, SweepPlace {
  static constexpr bool kKeyRows = Config::kKeyRows;
  static constexpr int kRows = Config::kRows, kColumns = Config::kColumns;

  FATTN_INLINE static bool place(const GradientParams& g, int item, TilePlace& place) {
    const AttentionParams& p = g.backward.attention;
    if (!place_item<kRows>(kKeyRows ? p.keys : p.queries, g.tiling, p.sequences, item, place)) return false;
    // Under a causal mask it is the first keys that take longest.
    if constexpr (kKeyRows)
      place.tile = divide_up(read_slot(p.keys, place.sequence).rows, kRows) - 1 - place.tile;
    return true;
  }

  FATTN_INLINE Sweep(const GradientParams& g, const SweepPlace& place) : SweepCall{g}, SweepPlace(place) {}

  FATTN_INLINE Sweep(const GradientParams& g, const TilePlace& place)
      : SweepCall{g},
        SweepPlace{read_sequence(g.backward.attention, place.sequence),
                   place.unit,
                   place.tile * kRows,
                   {},
                   first_padded_row<Config::kPadRows>(g.backward.attention.queries, place.sequence)} {
    const Range columns = span(first_row, kRows).some;
    const int first = static_cast<u32>(columns.begin) / kColumns;
    column_blocks = {first,
                     columns.size() > 0 ? static_cast<int>(divide_up<u32>(columns.end, kColumns)) : first};
  }

  FATTN_INLINE const AttentionParams& p() const { return g.backward.attention; }
  // Where whole rows of the results would not fit in registers, workgroups each take a part of the channels.
  FATTN_INLINE static int part() { return Config::kParts == 1 ? 0 : workgroup_y(); }
  FATTN_INLINE int kv_head() const {
    return p().group.quotient(kKeyRows ? head * g.swept_heads.value : head);
  }
  FATTN_INLINE int rows() const { return kKeyRows ? sequence.key_length : sequence.query_length; }
  FATTN_INLINE int blocks() const { return column_blocks.size() * (kKeyRows ? g.swept_heads.value : 1); }

  // Key tiles share their queries in L2 only while they are in step, so all heads go together. Under a causal
  // mask the long sweeps start at once, from the last query down. As each ends, a short one starts where the
  // short ones before it have got to on their way up.
  FATTN_INLINE ColumnPlace block(int index) const {
    if constexpr (!kKeyRows) return {head, (column_blocks.begin + index) * kColumns};
    const Divisor& group = g.swept_heads;
    const int step = group.quotient(index);
    const bool is_short = 2 * kColumns * column_blocks.size() <= sequence.query_length;
    return {head * group.value + group.remainder(index),
            (is_short ? column_blocks.begin + step : column_blocks.end - 1 - step) * kColumns};
  }

  FATTN_INLINE Range visible(int row) const {
    if (row >= rows()) return {0, 0};
    return kKeyRows ? seeing_queries(p().shape, sequence, row) : visible_keys(p().shape, sequence, row);
  }

  // The columns of `count` rows. A row past the end sees none, and so leaves no block without need of a mask.
  FATTN_INLINE KeySpan span(int first, int count) const {
    if (first >= rows()) return {};
    const Range top = visible(first), bottom = visible(lesser(first + count, rows()) - 1);
    return {{top.begin, greater(top.begin, bottom.end)},
            {bottom.begin, first + count <= rows() ? greater(bottom.begin, top.end) : bottom.begin}};
  }

  // The place of a query in the arrays of GradientWorkspace.
  FATTN_INLINE i64 padded(u32 query_head, u32 query) const {
    return query_head * g.workspace.padded_rows + first_padded + query;
  }

  FATTN_INLINE SweepTensor head_rows() const {
    return side<kKeyRows>(p().q, p().k, kKeyRows ? kv_head() : head, p().head_dim);
  }
  FATTN_INLINE SweepTensor value_rows() const {
    return side<kKeyRows>(g.backward.dout, p().v, kKeyRows ? kv_head() : head, p().value_dim);
  }
  FATTN_INLINE SweepTensor head_columns(ColumnPlace at) const {
    return side<!kKeyRows>(p().q, p().k, kKeyRows ? at.head : kv_head(), p().head_dim);
  }
  FATTN_INLINE SweepTensor value_columns(ColumnPlace at) const {
    return side<!kKeyRows>(g.backward.dout, p().v, kKeyRows ? at.head : kv_head(), p().value_dim);
  }

 private:
  template <bool Keys>
  FATTN_INLINE SweepTensor side(const HeadView& of_queries, const HeadView& of_keys, int in_head,
                                int channels) const {
    const Sequence& s = sequence;
    if constexpr (Keys) return {of_keys, s.index, s.key_start, s.key_length, in_head, channels};
    return {of_queries, s.index, s.query_slot.start, s.query_length, in_head, channels};
  }
};

}  // namespace fattn
