#pragma once

#include "kernels/norm/params.h"
#include "kernels/run.h"

// Joins the workers' partial weight gradients. A workgroup takes kColumns columns of the sum that the grid's
// y names; its threads split the workers into slices. The order of additions is fixed.

namespace fattn {

template <class Config>
struct SumColumns {
  using Params = SumColumnsParams;
  static constexpr int kColumns = Config::kColumns, kSlices = Config::kThreads / kColumns;

  struct Shared {
    float totals[kSlices][kColumns];
  };

  FATTN_INLINE static void run(const Params& p) {
    Shared& shared = shared_memory<Shared, Config>();
    const Params::Sum& sum = p.sums[workgroup_y()];
    const int at = static_cast<u32>(thread_index()) % kColumns;
    const int slice = static_cast<u32>(thread_index()) / kColumns;
    const int column = workgroup_x() * kColumns + at;
    float total = 0;
    await_previous_kernel();
    if (column < p.hidden) {
      _Pragma("unroll 8") for (int worker = slice; worker < p.workers; worker += kSlices) {
        total += sum.partials.at<float>(worker, column);
      }
    }
    shared.totals[slice][at] = total;
    barrier();
    if (slice != 0 || column >= p.hidden) return;
    FATTN_UNROLL
    for (int other = 1; other < kSlices; ++other) total += shared.totals[other][at];
    if (sum.type == Params::kF16) sum.total.at<Half>(column) = from_float<Half>(total);
    if (sum.type == Params::kBF16) sum.total.at<BFloat16>(column) = from_float<BFloat16>(total);
    if (sum.type == Params::kF32) sum.total.at<float>(column) = total;
  }
};

}  // namespace fattn
