#pragma once

#include "kernels/attention/params.h"
#include "kernels/tensor_map.h"

// How a call is cut into workgroups. Shared by the planner and the kernels.
//
// The heads of a GQA group share their keys, so `pack` of them are interleaved into one run of rows: row r is
// query r / pack of head r % pack. A unit is one such run of one sequence; a work item is one tile of a
// unit's rows.

namespace fattn {

// Counts past these go on along z: AMD limits the threads along x, and both vendors the workgroups along y.
inline constexpr int kGridWidth = 1 << 20, kGridHeight = 1 << 15;

struct Tiling {
  Divisor pack;
  Divisor units;  // of a sequence
  int section;    // units whose keys fit in L2 together, and which therefore run together
  int items;
  int short_queries;   // sequences with no more queries than this go to the split kernel; -1 for none
  bool longest_first;  // orders the sequences of a packed batch, of which a wave must have a lane for each
};

// Where the split kernel left a sequence's parts.
struct alignas(8) PartList {
  int first_worker, count;
};

// A worker is one workgroup for each unit and row tile. With `splits` 0, the key blocks of all short
// sequences are laid end to end and each worker takes an equal share; otherwise each sequence has `splits`
// workers of its own.
struct SplitLayout {
  int workers;
  int splits;
  int least_share;  // in key blocks
  Divisor worker_items;
  PartList* lists;  // (sequence)
  HeadView out;     // f32 (slot, query, head, channel)
  View<3> lse;      // the same, with the slots side by side

  // A sharing worker can end one sequence and begin another, so first parts have slots of their own.
  FATTN_INLINE int slot(PartList list, int part) const {
    return later_slot(list, part) + (part == 0 && splits == 0 ? workers : 0);
  }
  FATTN_INLINE static int later_slot(PartList list, int part) { return list.first_worker + part; }
};

// A thread of the join kernel has one run of channels of one row, and loads several parts of it at a time.
// 2^lane_bits neighbouring lanes share the parts.
inline constexpr int kJoinChannels = 4, kJoinLoads = 8;

struct JoinLayout {
  int lane_bits;
  Divisor runs, heads;
};

struct ForwardParams {
  AttentionParams attention;
  Tiling tiling;
  SplitLayout split;
  JoinLayout join;
};

// How resident workgroups share the items.
struct Dealing {
  int workgroups;  // along x
  // For each y, a zeroed counter of the items past the first round. Null deals them out in turn.
  int* tickets;
};

struct HopperForwardParams {
  TensorMap q, k, v;
  AttentionParams attention;
  Tiling tiling;
  Dealing dealing;
  int item_units;  // an item of `tiling` stands for this many neighbouring units, found at the cost of one
};

}  // namespace fattn
