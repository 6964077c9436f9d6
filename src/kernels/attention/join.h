#pragma once

#include "kernels/attention/epilogue.h"

namespace fattn {

// Joins the parts that the split kernel left. A thread has one chunk of one row, and every part_lanes-th
// part. The grid is (threads of a sequence, sequence), with sequences going on along z.
template <class Config>
struct JoinParts {
  using Params = ForwardParams;

  // A weighted sum of outputs, with the weights taken beside `largest`.
  struct Sum {
    float largest, weight;
    float out[kChunk];

    FATTN_INLINE void add(const Sum& other) {
      const float joint = max_number(largest, other.largest);
      const float own = part_weight(largest, joint), others = part_weight(other.largest, joint);
      largest = joint;
      weight = weight * own + other.weight * others;
      FATTN_UNROLL
      for (int i = 0; i < kChunk; ++i) out[i] = out[i] * own + other.out[i] * others;
    }

    template <int Mask>
    FATTN_INLINE void add_lanes(int lanes) {
      if constexpr (Mask < kLanes) {
        if (Mask >= lanes) return;
        Sum other{shuffle_xor<Mask>(largest), shuffle_xor<Mask>(weight), {}};
        FATTN_UNROLL
        for (int i = 0; i < kChunk; ++i) other.out[i] = shuffle_xor<Mask>(out[i]);
        add(other);
        add_lanes<Mask * 2>(lanes);
      }
    }
  };

  FATTN_INLINE static void run(const Params& params) {
    constexpr int kInFlight = 4;
    const AttentionParams& p = params.attention;
    const SplitLayout& split = params.split;
    const int sequence = workgroup_z() * kGridHeight + workgroup_y();
    const Sequence s = read_sequence(p, lesser(sequence, p.sequences - 1));

    const u32 lanes = params.part_lanes, chunks = divide_up(p.value_dim, kChunk);
    const u32 thread = workgroup_x() * Config::kThreads + thread_index();
    const u32 row = thread / lanes / chunks;
    const int channel = thread / lanes % chunks * kChunk;
    const QueryRow at{static_cast<int>(row / p.heads), static_cast<int>(row % p.heads)};
    const bool has_row = at.query < lesser(s.query_slot.rows, params.tiling.short_queries);

    await_previous_kernel();
    if (sequence >= p.sequences || !is_short(params.tiling, s)) return;
    const PartList list = split.lists[sequence];
    if (list.count == 1) return;
    const int parts = has_row ? list.count : 0;

    Sum sum{-infinity(), 0, {}};
    for (int first = thread % lanes; first < parts; first += kInFlight * lanes) {
      Sum loaded[kInFlight];
      FATTN_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        const int part = first + i * lanes, slot = split.slot(list, lesser(part, parts - 1));
        const float lse = split.lse.at<float>(slot, at.query, at.head);
        loaded[i] = {part < parts ? lse : -infinity(), 1, {}};
        to_floats(loaded[i].out, load_chunk<float>(split.out.address(slot, at.query, at.head, channel)));
      }
      FATTN_UNROLL
      for (int i = 0; i < kInFlight; ++i) sum.add(loaded[i]);
    }
    sum.template add_lanes<1>(lanes);
    if (parts == 0 || thread % lanes != 0) return;

    const Normalizer normalizer = finish_row(p, s, at, Normalizer::of(sum.weight, sum.largest));
    FATTN_UNROLL
    for (int i = 0; i < kChunk; ++i) sum.out[i] *= normalizer.factor;
    const int out_row = s.query_slot.start + at.query;
    store_channels<Config::kAligned>(p.out.address(sequence, out_row, at.head, channel),
                                     p.out.strides[kChannelAxis], p.value_dim - channel,
                                     to_chunk<typename Config::Output>(sum.out));
    if (p.lse && channel == 0) p.lse.at<float>(sequence, out_row, at.head) = normalizer.lse;
  }
};

}  // namespace fattn
