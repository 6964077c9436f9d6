#pragma once

#include "kernels/arch/chunk.h"

// sm_80 and newer: a tile is two m16n8k16 products.

namespace fattn {
inline constexpr int kTileRows = 16;
}

#include "kernels/arch/quad_tile.h"

namespace fattn {

inline constexpr bool kHasAsyncCopy = true;

template <class T>
struct RowOperand {
  u32 words[4];

  FATTN_INLINE static RowOperand of(const Chunk<T>& chunk) {
    return {{chunk.words[0], chunk.words[1], chunk.words[2], chunk.words[3]}};
  }
};

// Words 0 and 1 serve the first 8 columns.
struct ColumnOperand {
  u32 words[4];
};

template <class T>
FATTN_INLINE void multiply(Tile& tile, const RowOperand<T>& rows, const ColumnOperand& columns) {
  FATTN_UNROLL
  for (int half = 0; half < 2; ++half) {
    float* sums = tile.slots + 4 * half;
#define FATTN_MMA(type)                                                                 \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                            \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                      \
      : "r"(rows.words[0]), "r"(rows.words[1]), "r"(rows.words[2]), "r"(rows.words[3]), \
        "r"(columns.words[2 * half]), "r"(columns.words[2 * half + 1]))
    if constexpr (kSame<T, Half>) FATTN_MMA("f16");
    if constexpr (kSame<T, BFloat16>) FATTN_MMA("bf16");
#undef FATTN_MMA
  }
}

// The chunks of each row change places, which spreads every 8x8 matrix over all banks. Padding would do that
// too, but slows the asynchronous copies.
template <class T, int Rows, int Width, bool RowsAreDepths>
struct TwistedBlock {
  static constexpr int kRows = Rows, kWidth = Width;
  static constexpr bool kWantsPairs = false;
  static constexpr u32 kRowBytes = 2 * Width, kTwistBytes = lesser(kRowBytes & -kRowBytes, 128u);
  alignas(128) char bytes[Rows * kRowBytes];

  FATTN_INLINE static u32 offset(u32 row, u32 channel) {
    return row * kRowBytes + (2 * channel ^ (row % 8 * kTwistBytes / 128 * 16));
  }

  // Moves an offset `down` by a multiple of 8 rows, and `along` by channels that share no bit with its own.
  FATTN_INLINE static u32 moved(u32 offset, u32 down, u32 along) {
    return (offset ^ 2 * along % kTwistBytes) + (down * kRowBytes + (2 * along & -kTwistBytes));
  }

  FATTN_INLINE void store(int row, int channel, const Chunk<T> (&chunk)[1]) {
    *reinterpret_cast<Chunk<T>*>(bytes + offset(row, channel)) = chunk[0];
  }

  // Lands by the time that await_copies lets its batch go. It takes no cache policy: with one, ptxas 13.0 can
  // emit an illegal instruction.
  FATTN_INLINE void copy_async(int row, int channel, const char* from) {
    const u32 to = shared_address(bytes) + offset(row, channel);
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
  }

  // A RowOperand gets the same elements, with the columns as its rows.
  template <class Operand = ColumnOperand>
  FATTN_INLINE Operand operand(int tile, int step) const {
    constexpr bool kDepthFirst = kSame<Operand, ColumnOperand>;
    const u32 lane = lane_index(), first = lane & 8, second = lane / 16 * 8;
    const u32 depth = kDepthFirst ? first : second, column = kDepthFirst ? second : first;
    const u32 own = RowsAreDepths ? offset(depth + lane % 8, column) : offset(column + lane % 8, depth);
    const u32 address =
        shared_address(bytes) + (RowsAreDepths ? moved(own, step * kDepth, tile * kTileColumns)
                                               : moved(own, tile * kTileColumns, step * kDepth));
    Operand loaded;
#define FATTN_LOAD_MATRICES(form)                                                                           \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"                   \
               : "=r"(loaded.words[0]), "=r"(loaded.words[1]), "=r"(loaded.words[2]), "=r"(loaded.words[3]) \
               : "r"(address)                                                                               \
               : "memory")
    if constexpr (RowsAreDepths) {
      FATTN_LOAD_MATRICES(".trans");
    } else {
      FATTN_LOAD_MATRICES("");
    }
#undef FATTN_LOAD_MATRICES
    return loaded;
  }

  // Writes one step of the wave's tile of rows, with its depths as channels.
  FATTN_INLINE void store_operand(int first_row, int step, const RowOperand<T>& operand) {
    const u32 own = offset(first_row + lane_row(0), 0) + 2 * lane_column();
    FATTN_UNROLL
    for (int word = 0; word < 4; ++word)
      *reinterpret_cast<u32*>(bytes + moved(own, word % 2 * 8, step * kDepth + word / 2 * kChunk)) =
          operand.words[word];
  }

  FATTN_INLINE const auto& turned() const {
    return *reinterpret_cast<const TwistedBlock<T, Rows, Width, !RowsAreDepths>*>(this);
  }
};

template <class T, int Rows, int Width>
using ColumnBlock = TwistedBlock<T, Rows, Width, false>;

template <class T, int Rows, int Width>
using DepthBlock = TwistedBlock<T, Rows, Width, true>;

FATTN_INLINE void copy_word_async(void* to, const void* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(to)), "l"(from) : "memory");
}

FATTN_INLINE void end_copy_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this thread's batches but the latest `Pending`.
template <int Pending>
FATTN_INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace fattn
