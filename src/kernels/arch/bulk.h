#pragma once

#include "kernels/arch/chunk.h"
#include "kernels/arch/tma.h"

// Hopper's copies that need no tensor map. Sizes and addresses are multiples of 16 bytes.

namespace fattn {

// Lets the copy engine and wgmma see what this thread has written to shared memory.
FATTN_INLINE void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

template <class T>
FATTN_INLINE void copy_bytes(T& to, const void* from, PhaseBarrier& landed) {
  landed.arrive_expecting(sizeof to);
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          shared_address(&to)),
      "l"(from), "n"(sizeof to), "r"(shared_address(&landed))
      : "memory");
}

// Adds what the warp has written in `from` to global memory, atomically.
template <class Floats>
FATTN_INLINE void start_adding(Floats& to, const Floats& from) {
  publish_shared();
  __syncwarp();
  if (lane_index() != 0) return;
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;\n"
      "cp.async.bulk.commit_group;" ::"l"(&to),
      "r"(shared_address(&from)), "n"(sizeof from)
      : "memory");
}

// Waits until the warp may write that buffer again, or leave.
FATTN_INLINE void await_added() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  __syncwarp();
}

// What copy_rows does, done slowly by a whole warp, for strides that no tensor map can hold.
template <int Rows, int Width>
FATTN_INLINE void copy_rows_by_hand(SwizzledBlock<Rows, Width>& block, const char* first, i64 stride,
                                    int rows, int channels, PhaseBarrier& landed) {
  constexpr u32 kWords = sizeof(SwizzledBlock<Rows, Width>) / Rows / sizeof(Chunk<Half>);
#pragma unroll 1
  for (u32 i = lane_index(); i < Rows * kWords; i += kLanes) {
    const int row = i / kWords, word = i % kWords;
    Chunk<Half> chunk{};
    if (row < rows && word * kChunk < channels)
      chunk = load_chunk<Half>(first + row * stride + word * sizeof chunk);
    *reinterpret_cast<Chunk<Half>*>(block.word(row, word)) = chunk;
  }
  publish_shared();
  __syncwarp();
  if (lane_index() == 0) landed.arrive();
}

}  // namespace fattn
