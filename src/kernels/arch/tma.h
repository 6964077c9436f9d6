#pragma once

#include "kernels/arch/wave.h"
#include "kernels/tensor_map.h"

// Hopper's copy engine, and the barriers that hand its buffers between warps.

namespace fattn {

class PhaseBarrier {
 public:
  FATTN_INLINE void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                 : "memory");
  }
  FATTN_INLINE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  FATTN_INLINE void arrive_as_warp() {
    __syncwarp();
    if (lane_index() == 0) arrive();
  }
  FATTN_INLINE void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
  }
  FATTN_INLINE void wait(u32 parity) {
    asm volatile(
        "{ .reg .pred done;\n"
        "RETRY: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra RETRY; }" ::"r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }

 private:
  u64 state_;
};

// Makes initialised barriers visible to the copy engine.
FATTN_INLINE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// A place in a ring of buffers. The writer and every reader each keep their own.
template <int Stages>
struct RingCursor {
  u32 stage = 0, parity = 0;

  FATTN_INLINE void advance() {
    parity ^= stage == Stages - 1;
    stage = stage == Stages - 1 ? 0 : stage + 1;
  }
};

// One writer fills the buffers in turn; whole warps read them.
template <int Stages>
struct Ring {
  using Cursor = RingCursor<Stages>;
  PhaseBarrier full[Stages], empty[Stages];

  FATTN_INLINE void init(int reading_warps, int writes = 1) {
    for (int stage = 0; stage < Stages; ++stage) {
      full[stage].init(writes);
      empty[stage].init(reading_warps);
    }
  }
  FATTN_INLINE void await_space(Cursor at) { empty[at.stage].wait(at.parity ^ 1); }
  FATTN_INLINE void await_data(Cursor at) { full[at.stage].wait(at.parity); }
  FATTN_INLINE void fill(Cursor at) { full[at.stage].arrive_as_warp(); }
  FATTN_INLINE void release(Cursor at) { empty[at.stage].arrive_as_warp(); }
};

// Rows of 16-bit channels as the copy engine writes them and wgmma reads them: panels of 64 channels, each
// with its 16-byte words swizzled over 8 rows.
template <int Rows, int Width>
struct alignas(1024) SwizzledBlock {
  static constexpr int kPanelChannels = 64;
  static constexpr int kPanels = divide_up(Width, kPanelChannels);
  u16 panels[kPanels][Rows][kPanelChannels];

  FATTN_INLINE u16* word(u32 row, u32 index) { return &panels[index / 8][row][(index ^ row) % 8 * 8]; }
};

// The rows of one sequence from `first` on. Those from `length` on read as zero, or as later rows of the
// sequence.
struct RowWindow {
  int batch, head;
  int start, length, first;
};

template <int Rows, int Width>
FATTN_INLINE void copy_rows(SwizzledBlock<Rows, Width>& block, const TensorMap& map, const RowWindow& rows,
                            PhaseBarrier& landed) {
  const int row = map.ragged ? kFarRow - rows.length + rows.first : rows.first;
  const int end = map.ragged ? rows.batch * map.batch_rows + rows.start + rows.length : rows.batch;
  landed.arrive_expecting(sizeof block);
  FATTN_UNROLL
  for (int panel = 0; panel < block.kPanels; ++panel) {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%3, %4, %5, %6, %7}], [%2];" ::"r"(shared_address(block.panels[panel])),
        "l"(map.opaque), "r"(shared_address(&landed)), "r"(panel * block.kPanelChannels), "r"(rows.head),
        "r"(row), "r"(end), "r"(map.ragged ? kFarRow : 0)
        : "memory");
  }
}

// Fills the ring's next `count` blocks.
template <int Rows, int Width, int Stages>
FATTN_INLINE void stream_rows(SwizzledBlock<Rows, Width> (&blocks)[Stages], Ring<Stages>& ring,
                              RingCursor<Stages>& to, int count, const TensorMap& map, RowWindow rows) {
  for (int block = 0; block < count; ++block, to.advance(), rows.first += Rows) {
    ring.await_space(to);
    if (lane_index() == 0) copy_rows(blocks[to.stage], map, rows, ring.full[to.stage]);
  }
}

FATTN_INLINE int take_ticket(int* counter) { return atomicAdd(counter, 1); }

}  // namespace fattn
