#pragma once

#include "kernels/dropout.h"
#include "kernels/view.h"

// The run-time side of an attention call, for the GPU kernels and the CPU device alike. The planner has
// checked every shape; what lies in device memory is unchecked until read_sequence.

namespace fattn {

// Where one side's sequences lie in their tensor.
struct SequenceLayout {
  View<1> starts;  // cu_seqlens; absent in a padded batch
  View<1> used;
  int rows;        // of the packed tensor, or of one slot or cache row
  int max_length;  // the plan's bound, or less where a bias, a mask or segment ids are shorter
};

struct CacheLayout {
  View<2> page_table;
  bool edits;  // by a batch index, a left pad or an append; most calls have none
  View<1> batch_index, leftpad;
  int batch_rows;  // rows of the cache, or of the page table
  int pages;
  Divisor page_size;
  SequenceLayout appended;  // rows is 0 with no append
  View<1> rotary_offsets;
  int rotary_positions;         // rows of the rotary tables
  int rotary_pairs;             // 0 with no rotary
  bool rotary_queries_advance;  // otherwise every query turns at the base
};

inline constexpr int kUnbounded = 1 << 29;  // a window side that no sequence reaches

struct MaskShape {
  int left, right;  // causal is right = 0
  Divisor chunk;    // value 0 is off
  bool top_left;
};

struct AttentionParams {
  HeadView q, k, v, out;
  View<3> lse;  // (batch, row, head), as `out`

  int sequences;
  int heads, kv_heads, head_dim, value_dim;
  Divisor group;  // query heads for each key head
  SequenceLayout queries, keys;
  CacheLayout cache;
  MaskShape shape;

  float scale;
  float softcap;
  View<4> bias, mask;                    // (sequence, head, query, key), positions within the sequence
  View<2> query_segments, key_segments;  // (sequence, row): see Sequence::segment_start
  View<2> alibi_slopes;                  // (sequence, head)
  View<1> sinks;                         // (head)
  View<2> key_descale, value_descale;    // (sequence, key head)
  DropoutParams dropout;                 // rows are queries and columns keys, by position within the sequence
};

// The forward's `out` and `lse` are inputs here, and there is no cache.
struct BackwardParams {
  AttentionParams attention;
  HeadView dout;  // of the type of `out`
  HeadView dq, dk, dv;
  View<3> dlse;        // as `lse`
  View<4> dbias;       // f32, as `bias`
  int dbias_shape[4];  // an axis of size 1 is summed over; all 0 with no `dbias`
  View<1> dsinks;
};

// Stores new keys and values in the cache, and rotated queries in the workspace, before attention runs.
struct AppendParams {
  AttentionParams attention;  // its `q` is the caller's
  HeadView new_k, new_v;
  HeadView rotated_q;  // laid out as `q`; absent with no rotary
  View<2> cos, sin;    // (position, pair)
};

}  // namespace fattn
