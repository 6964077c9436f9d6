#pragma once

#include "kernels/attention/epilogue.h"

namespace fattn {

// Joins the parts that the split kernel left. The grid is (threads of a sequence, sequence), with sequences
// going on along z.
template <class Config>
struct JoinParts {
  using Params = ForwardParams;

  // A weighted sum of outputs, with the weights taken beside `largest`.
  struct Sum {
    float largest;
    float sums[kChunk + 1];  // the channels, then the weights

    FATTN_INLINE void rebase(float raised) {
      const float factor = part_weight(largest, raised);
      largest = raised;
      for (float& sum : sums) sum *= factor;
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
        sums[kChunk] += factor;
        FATTN_UNROLL
        for (int i = 0; i < kChunk; ++i) sums[i] = multiply_add(parts[part][i], factor, sums[i]);
      }
    }

    FATTN_INLINE void add_lanes(int lanes) {
      float raised[] = {largest};
      reduce_some_lanes(raised, lanes, Max{});
      rebase(raised[0]);
      reduce_some_lanes(sums, lanes, Add{});
    }
  };

  FATTN_INLINE static void run(const Params& params) {
    constexpr int kInFlight = 4;
    const AttentionParams& p = params.attention;
    const SplitLayout& split = params.split;
    const JoinLayout& join = params.join;

    const int sequence = workgroup_z() * kGridHeight + workgroup_y();
    const Sequence s = read_sequence(p, lesser(sequence, p.sequences - 1));

    const u32 lanes = 1 << join.lane_bits;
    const u32 thread = workgroup_x() * Config::kThreads + thread_index();
    const int row = join.chunks.quotient(thread >> join.lane_bits);
    const int channel = join.chunks.remainder(thread >> join.lane_bits) * kChunk;
    const QueryRow at{join.heads.quotient(row), join.heads.remainder(row)};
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

    Sum sum{-infinity(), {}};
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

    const Normalizer normalizer = finish_row(p, s, at, Normalizer::of(sum.sums[kChunk], sum.largest));
    float values[kChunk];
    FATTN_UNROLL
    for (int i = 0; i < kChunk; ++i) values[i] = sum.sums[i] * normalizer.factor;
    store_channels<Config::kAligned>(out, p.out.strides[kChannelAxis], p.value_dim - channel,
                                     to_chunk<typename Config::Output>(values));
    if (p.lse && channel == 0) p.lse.at<float>(sequence, out_row, at.head) = normalizer.lse;
  }
};

}  // namespace fattn
