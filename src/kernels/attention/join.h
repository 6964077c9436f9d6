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

    FATTN_INLINE void rebase(float raised) {
      const float factor = part_weight(largest, raised);
      largest = raised;
      weight *= factor;
      FATTN_UNROLL
      for (int i = 0; i < kChunk; ++i) out[i] *= factor;
    }

    template <int N>
    FATTN_INLINE void add(const float (&lse)[N], const Chunk<float> (&parts)[N]) {
      float raised = largest;
      FATTN_UNROLL
      for (int part = 0; part < N; ++part) raised = max_number(raised, lse[part]);
      rebase(raised);
      FATTN_UNROLL
      for (int part = 0; part < N; ++part) {
        const float factor = part_weight(lse[part], largest);
        weight += factor;
        FATTN_UNROLL
        for (int i = 0; i < kChunk; ++i) out[i] = multiply_add(parts[part][i], factor, out[i]);
      }
    }

    FATTN_INLINE void add_lanes(int lanes) {
      float raised = largest;
      FATTN_KEEP_LOOP
      for (int mask = 1; mask < lanes; mask *= 2)
        raised = max_number(raised, shuffle(raised, lane_index() ^ mask));
      rebase(raised);
      FATTN_KEEP_LOOP
      for (int mask = 1; mask < lanes; mask *= 2) {
        weight += shuffle(weight, lane_index() ^ mask);
        FATTN_UNROLL
        for (int i = 0; i < kChunk; ++i) out[i] += shuffle(out[i], lane_index() ^ mask);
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

    const int first_part = thread % lanes, out_row = s.query_slot.start + at.query;
    const char* first_lse = split.lse.address(0, at.query, at.head);
    const char* first_out = split.out.address(0, at.query, at.head, channel);
    char* out = p.out.address(sequence, out_row, at.head, channel);

    // What follows is all that a call waits for once the split kernel has ended.
    await_previous_kernel();
    if (sequence >= p.sequences || !is_short(params.tiling, s)) return;
    const PartList list = split.lists[sequence];
    if (list.count == 1) return;
    const int parts = has_row ? list.count : 0;

    Sum sum{-infinity(), 0, {}};
    FATTN_KEEP_LOOP
    for (int first = first_part; first < parts; first += kInFlight * lanes) {
      float lse[kInFlight];
      Chunk<float> outs[kInFlight];
      FATTN_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        const int part = first + i * lanes;
        const u32 slot = split.slot(list, part < parts ? part : first);
        lse[i] = *reinterpret_cast<const float*>(first_lse + slot * split.lse.strides[0]);
        if (part >= parts) lse[i] = -infinity();
        outs[i] = load_chunk<float>(first_out + slot * split.out.strides[0]);
      }
      sum.add(lse, outs);
    }
    sum.add_lanes(lanes);
    if (parts == 0 || first_part != 0) return;

    const Normalizer normalizer = finish_row(p, s, at, Normalizer::of(sum.weight, sum.largest));
    FATTN_UNROLL
    for (int i = 0; i < kChunk; ++i) sum.out[i] *= normalizer.factor;
    store_channels<Config::kAligned>(out, p.out.strides[kChannelAxis], p.value_dim - channel,
                                     to_chunk<typename Config::Output>(sum.out));
    if (p.lse && channel == 0) p.lse.at<float>(sequence, out_row, at.head) = normalizer.lse;
  }
};

}  // namespace fattn
