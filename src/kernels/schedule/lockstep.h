#pragma once

#include "kernels/attention/split.h"
#include "kernels/schedule/alternating.h"
#include "kernels/schedule/pipeline.h"

namespace fattn {

// Forward attention in which every wave loads, meets the others at a barrier, and multiplies.
template <class Config>
struct LockstepForward {
  using Params = ForwardParams;
  using Rows = WaveRows<Config>;
  static constexpr int kRows = Rows::kWorkgroupRows;

  FATTN_INLINE static void attend(Rows& rows, typename Rows::Stream& stream, typename Rows::Shared& shared) {
    typename Rows::QueryLoads queries;
    run_pipeline<Config::kStages>(
        stream, rows.blocks(), [&]() FATTN_LAMBDA { rows.request_queries(queries); },
        [&]() FATTN_LAMBDA { rows.receive_queries(queries, shared); },
        [&](int block, int stage) FATTN_LAMBDA {
          if (!rows.sees(block)) return;
          typename Rows::Strips strips = {};
          typename Rows::Weights weights;
          typename Rows::KeyReads keys(shared.keys[stage]);
          typename Rows::ValueReads values(shared.values[stage]);
          keys.start();
          rows.add_products(strips, keys);
          rows.weigh(weights, strips, block);
          values.start();
          rows.add_values(weights, values);
        });
  }

  FATTN_INLINE static void serve(const Params& argument, Work& work) {
    const Params& params = afresh(argument);
    if constexpr (Config::kPaged) check_pages<kRows>(params.attention, params.tiling, work);
    Rows rows(params, work);
    if (rows.blocks() > 0) {
      auto& shared = shared_memory<typename Rows::Shared, Config>();
      typename Rows::Stream stream(params.attention, work, rows.channels(), shared);
      if constexpr (Config::kAlternates) {
        attend_alternating<Config>(rows, stream, shared);
      } else {
        attend(rows, stream, shared);
      }
    }
    rows.store(afresh(argument));
  }

  FATTN_INLINE static void run(const Params& params) {
    if constexpr (Config::kSplits) {
      allow_next_kernel();
      SplitWorker<Config, kRows> worker(params);
      for (Work work; !worker.done() && worker.next(afresh(params), work); barrier()) serve(params, work);
    } else {
      Work work;
      if (find_work<kRows>(params.attention, params.tiling, item_index(), work)) serve(params, work);
    }
  }
};

}  // namespace fattn
