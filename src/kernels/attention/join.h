#pragma once

#include "kernels/attention/epilogue.h"
#include "kernels/run.h"

namespace fattn {

// Joins the parts that the split kernel left. The grid is (threads of a sequence, sequence), with sequences
// going on along z.
template <class Config>
struct JoinParts {
  using Params = ForwardParams;

  // A weighted sum of outputs, with the weights taken beside `largest`.
  struct Sum {
    float largest;
    float sums[kJoinChannels + 1];  // the channels, then the weights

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
        sums[kJoinChannels] += factor;
        FATTN_UNROLL
        for (int i = 0; i < kJoinChannels; ++i) sums[i] = multiply_add(parts[part][i], factor, sums[i]);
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
    const AttentionParams& p = params.attention;
    const SplitLayout& split = params.split;
    const JoinLayout& join = params.join;

    const int sequence = workgroup_z() * kGridHeight + workgroup_y();
    const Sequence s = read_sequence(p, lesser(sequence, p.sequences - 1));

    const u32 lanes = 1 << join.lane_bits;
    const u32 thread = workgroup_x() * Config::kThreads + thread_index();
    const int row = join.runs.quotient(thread >> join.lane_bits);
    const int channel = join.runs.remainder(thread >> join.lane_bits) * kJoinChannels;
    const QueryRow at{join.heads.quotient(row), join.heads.remainder(row)};
    const bool has_row = at.query < lesser(s.query_slot.rows, params.tiling.short_queries);

    const int first_part = thread % lanes, out_row = s.query_slot.start + at.query;
    const char* first_lse = split.lse.address(0, at.query, at.head);
    const char* first_out = split.out.address(0, at.query, at.head, channel);
    char* out = p.out.address(sequence, out_row, at.head, channel);

    // Pinned, the addresses are worked out before the wait. Only the first sequence must wait if it is idle.
    const bool idle = sequence >= p.sequences || !is_short(params.tiling, s);
    pin(first_lse);
    pin(first_out);
    if (idle && sequence > 0) return;

    // What follows is all that a call waits for once the split kernel has ended.
    await_previous_kernel();
    if (idle) return;
    const PartList list = split.lists[sequence];
    if (list.count == 1) return;
    const int parts = has_row ? list.count : 0;

    Sum sum{-infinity(), {}};
    FATTN_KEEP_LOOP
    for (int first = first_part; first < parts; first += kJoinLoads * lanes) {
      float lse[kJoinLoads];
      Chunk<float> outs[kJoinLoads];
      FATTN_UNROLL
      for (int i = 0; i < kJoinLoads; ++i) {
        const int part = first + i * lanes;
        const u32 slot = i == 0 ? split.slot(list, part) : SplitLayout::later_slot(list, part);
        lse[i] = -infinity();
        outs[i] = {};
        if (i > 0 && part >= parts) continue;
        lse[i] = load_element<float>(first_lse + slot * sizeof(float));
        outs[i] = load_run<float, kJoinChannels>(first_out + slot * split.out.strides[kBatchAxis]);
      }
      sum.add(lse, outs);
    }
    sum.add_lanes(lanes);
    if (parts == 0 || first_part != 0) return;

    const Normalizer normalizer = finish_row(p, s, at, Normalizer::of(sum.sums[kJoinChannels], sum.largest));
    float values[kJoinChannels];
    FATTN_UNROLL
    for (int i = 0; i < kJoinChannels; ++i) values[i] = sum.sums[i] * normalizer.factor;
    using Output = typename Config::Output;
    if constexpr (Config::kAligned) {
      store_run<Output>(out, values);
    } else {
      FATTN_UNROLL
      for (int i = 0; i < kJoinChannels; ++i) {
        if (channel + i < p.value_dim) store_run<Output>(out + i * p.out.strides[kChannelAxis], {values[i]});
      }
    }
    if (p.lse && channel == 0) p.lse.at<float>(sequence, out_row, at.head) = normalizer.lse;
  }
};

}  // namespace fattn
