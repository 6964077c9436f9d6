#pragma once

#include "kernels/arch/matrix.h"

namespace fattn {

// Streams `blocks` >= 1 blocks through `Stages` buffers of shared memory, with every wave loading and
// computing. Asynchronous copies run Stages - 1 blocks ahead; loads through registers run one ahead, over one
// or two buffers.
//
// The stream supplies kAsync, kAnnounces, announce(block), request(loads, block, stage) and deposit(loads,
// stage). What `announce` writes to shared memory, `request` may read. `meanwhile` runs under the first
// block's loads, and `started` just before the loop.
template <int Stages, class Stream, class Meanwhile, class Started, class Compute>
FATTN_INLINE void run_pipeline(Stream& stream, int blocks, Meanwhile meanwhile, Started started,
                               Compute compute) {
  constexpr int kAhead = greater(Stages - 1, 1);
  static_assert(Stream::kAsync ? Stages >= 2 : Stages <= 2);

  FATTN_UNROLL
  for (int block = 0; block < kAhead; ++block) {
    if (block == 0 || block < blocks) {
      stream.announce(block);
      if constexpr (Stream::kAnnounces) barrier();
      typename Stream::Loads loads;
      stream.request(loads, block, block);
      if (block == 0) meanwhile();
      stream.deposit(loads, block);
    }
    end_copy_batch();
  }
  started();

  int stage = 0, next_stage = kAhead % Stages;
  for (int block = 0; block < blocks; ++block) {
    const int next = block + kAhead;
    if (next < blocks) stream.announce(next);
    await_copies<kAhead - 1>();
    barrier();
    typename Stream::Loads loads;
    if (next < blocks) stream.request(loads, next, next_stage);
    end_copy_batch();
    compute(block, stage);
    if (!Stream::kAsync && next < blocks) {
      if constexpr (Stages == 1) barrier();
      stream.deposit(loads, next_stage);
    }
    next_stage = stage;
    stage = stage + 1 == Stages ? 0 : stage + 1;
  }
}

}  // namespace fattn
