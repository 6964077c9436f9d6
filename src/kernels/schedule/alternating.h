#pragma once

#include "kernels/schedule/wave_rows.h"

namespace fattn {

// The forward loop for CDNA, whose matrix unit runs beside the vector unit. Each SIMD has two waves of the
// workgroup, and the second half of the waves runs one barrier behind the first: while one multiplies, the
// other takes its softmax.
//
//   products   values of block n - 1, then scores of block n, both from stage n % 2; fills the other stage
//   softmax    of block n; the loads for step n + 2 start
//
// A stage is last read by the late waves one phase before the early waves begin to fill it.
template <class Config, class Rows = WaveRows<Config>>
FATTN_INLINE void attend_alternating(Rows& rows, typename Rows::Stream& stream,
                                     typename Rows::Shared& shared) {
  using KeyReads = typename Rows::KeyReads;
  using ValueReads = typename Rows::ValueReads;
  constexpr int kAhead = Config::kReadsAhead;
  static_assert(Config::kStages == 2 && kAhead > 1 && kAhead <= lesser(KeyReads::kCount, ValueReads::kCount));
  const int last = rows.blocks() - 1;
  const bool late = wave_index() >= Config::kThreads / kLanes / 2;

  // The steps at both ends repeat a block, so that the loop has no special case.
  typename Rows::Stream::Loads loads;
  const auto request = [&](int step) FATTN_LAMBDA {
    stream.request_apart(loads, lesser(step, last), clamp(step - 1, 0, last), step & 1);
  };
  if constexpr (Config::kPaged) {
    for (int block = 0; block < 3; ++block) stream.announce(block);
    barrier();
  }
  typename Rows::QueryLoads queries;
  request(0);
  rows.request_queries(queries);
  stream.deposit(loads, 0);
  request(1);
  rows.receive_queries(queries, shared);
  barrier();
  if (late) barrier();

  typename Rows::Weights weights = {};
  for (int block = 0; block <= last; ++block) {
    const int stage = block & 1;
    typename Rows::Strips strips = {};
    ValueReads values(shared.values[stage]);
    KeyReads keys(shared.keys[stage]);
    go_first();
    values.start();
    rows.add_values(weights, values, [&](int left) FATTN_LAMBDA {
      if (left == ValueReads::kCount - 1) loads.keys.deposit(shared.keys[stage ^ 1]);
      if (left == ValueReads::kCount / 2 + 1) loads.values.deposit(shared.values[stage ^ 1]);
      if (left <= kAhead) keys.read(kAhead - left);
    });
    // The last products still run as the other waves start their reads.
    rows.add_products(strips, keys, [](int left) FATTN_LAMBDA {
      if (left == kAhead / 2 + 1) barrier();
    });
    go_last();
    request(block + 2);
    stream.announce(block + 3);
    rows.weigh(weights, strips, block);
    for (auto& tile : weights) tile.pin_all();
    keep_order();
    barrier();
    keep_order();
  }
  ValueReads values(shared.values[(last + 1) & 1]);
  values.start();
  rows.add_values(weights, values);
  if (!late) barrier();
}

}  // namespace fattn
