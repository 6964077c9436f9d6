#pragma once

#include "kernels/attention/partial.h"
#include "kernels/run.h"

// The public merge. Config: Part, Output, kWidth, and kHeadThreads, the power of two that shares a head.

namespace fattn {

template <class Config>
struct MergeKernel {
  using Params = MergeLaunch;
  static constexpr int kWidth = Config::kWidth;

  FATTN_INLINE static void run(const Params& launch) {
    const MergeParams& p = launch.params;
    const u32 thread = workgroup_x() * Config::kThreads + thread_index();
    const int first_channel = thread % Config::kHeadThreads * kWidth;
    for (int index = thread / Config::kHeadThreads; index < launch.count; index += launch.per_sweep) {
      const MergePlace at = MergePlace::of(p, index);
      const float largest = largest_lse(p, at);
      for (int channel = first_channel; channel < p.value_dim; channel += Config::kHeadThreads * kWidth) {
        merge_run(p, at, channel, largest);
      }
    }
  }

  FATTN_INLINE static void merge_run(const MergeParams& p, const MergePlace& at, int channel, float largest) {
    float values[kWidth] = {};
    float sum = 0;
    _Pragma("unroll 4") for (int part = 0; part < p.parts; ++part) {
      const auto run = load_run<typename Config::Part, kWidth>(
          p.out_parts.address(part, at.batch, at.row, at.head, channel));
      const float lse = at.lse_of(p, part);
      const float weight = part_weight(lse, largest);
      sum += weight;
      FATTN_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        values[i] = multiply_add(weight, is_empty_part(lse) ? 0 : to_float(run[i]), values[i]);
      }
    }
    const Normalizer normalizer = Normalizer::of(sum, largest);
    FATTN_UNROLL
    for (int i = 0; i < kWidth; ++i) values[i] *= normalizer.factor;
    store_run<typename Config::Output>(p.out.address(at.batch, at.row, at.head, channel), values);
    if (p.lse && channel == 0) p.lse.at<float>(at.batch, at.row, at.head) = normalizer.lse;
  }
};

}  // namespace fattn
