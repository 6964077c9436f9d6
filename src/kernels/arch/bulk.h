#pragma once

#include "kernels/arch/chunk.h"
#include "kernels/arch/tma.h"

// Hopper's copies that need no tensor map. Sizes and addresses are multiples of 16 bytes.

namespace fattn {

// Lets the copy engine and wgmma see the writes to shared memory that this thread has made or waited for.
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

// Adds the first `bytes` of what the warp has written in `from` to global memory, atomically.
template <class Floats>
FATTN_INLINE void start_adding(Floats& to, const Floats& from, int bytes) {
  publish_shared();
  __syncwarp();
  if (lane_index() != 0 || bytes == 0) return;
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;\n"
      "cp.async.bulk.commit_group;" ::"l"(&to),
      "r"(shared_address(&from)), "r"(bytes)
      : "memory");
}

// Waits until the warp may write that buffer again, or leave.
FATTN_INLINE void await_added() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  __syncwarp();
}

// Rows that no tensor map can describe are gathered 32 at a time, by eight lanes each. This lane finds the
// address of the row that is returned.
FATTN_INLINE int gathered_row() { return lane_index() % 8 * 4 + lane_index() / 8; }

// `own` is that address, or null for zeros.
template <int Rows, int Width>
FATTN_INLINE void gather_some_rows(SwizzledBlock<Rows, Width>& block, int first_row, const char* own,
                                   int channels) {
  constexpr int kRowLanes = 8, kPassRows = kLanes / kRowLanes;
  const int word = lane_index() % kRowLanes, own_row = lane_index() / kRowLanes;
  const u32 first = shared_address(block.word(first_row + own_row, word));
  FATTN_UNROLL
  for (int row = 0; row < kLanes; row += kPassRows) {
    const u64 start = __shfl_sync(kAllLanes, reinterpret_cast<u64>(own), row / kPassRows, kRowLanes);
    const u64 from = start + word * sizeof(Chunk<Half>);
    const u32 to = (first ^ row % 8 * 16) + row * static_cast<u32>(sizeof block.panels[0][0]);
    FATTN_UNROLL
    for (int panel = 0; panel < block.kPanels; ++panel) {
      const int channel = panel * block.kPanelChannels + word * kChunk;
      asm volatile(
          "{ .reg .pred zero; setp.eq.b32 zero, %2, 0;\n"
          "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, zero; }" ::"r"(
              to + panel * static_cast<u32>(sizeof block.panels[0])),
          "l"(from + panel * sizeof block.panels[0][0]), "r"(u32{start != 0 && channel < channels})
          : "memory");
    }
  }
}

// Each lane arrives once its copies have landed. Readers call publish_shared before wgmma reads them.
FATTN_INLINE void arrive_when_gathered(PhaseBarrier& landed) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(shared_address(&landed))
               : "memory");
}

FATTN_INLINE void await_gathered() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Fills the ring's next `count` blocks. Row r is at address(r, look_up(r)). A load returns only after the
// copies before it, so each block is looked up ahead of the previous block's copies.
template <int Rows, int Width, int Stages, class LookUp, class Address>
FATTN_INLINE void gather_rows(SwizzledBlock<Rows, Width> (&blocks)[Stages], Ring<Stages>& ring,
                              RingCursor<Stages>& to, int count, int channels, LookUp look_up,
                              Address address) {
  constexpr int kSteps = Rows / kLanes;
  int found[kSteps], next[kSteps];
  unrolled<kSteps>([&](int step) { next[step] = look_up(step * kLanes + gathered_row()); });
  for (int block = 0, first = gathered_row(); block < count; ++block, first += Rows, to.advance()) {
    unrolled<kSteps>([&](int step) {
      found[step] = next[step];
      next[step] = look_up(first + Rows + step * kLanes);
    });
    ring.await_space(to);
    unrolled<kSteps>([&](int step) {
      gather_some_rows(blocks[to.stage], step * kLanes, address(first + step * kLanes, found[step]),
                       channels);
    });
    arrive_when_gathered(ring.full[to.stage]);
  }
}

// What copy_rows does, for strides that no tensor map can hold. It returns once the rows have landed.
template <int Rows, int Width>
FATTN_INLINE void copy_rows_by_hand(SwizzledBlock<Rows, Width>& block, const char* first, i64 stride,
                                    int rows, int channels, PhaseBarrier& landed) {
  FATTN_KEEP_LOOP
  for (int row = 0; row < Rows; row += kLanes) {
    const int own = row + gathered_row();
    gather_some_rows(block, row, own < rows ? first + own * stride : nullptr, channels);
  }
  await_gathered();
  publish_shared();
  landed.arrive_as_warp();
}

}  // namespace fattn
