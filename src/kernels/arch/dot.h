#pragma once

#include "kernels/arch/amd_tile.h"

// gfx906 and RDNA2 have no matrix unit. Each lane takes dot products of its row with 8 columns, which LDS
// broadcasts to its half of the wave.

namespace fattn {

inline constexpr int kTileColumns = 16;
inline constexpr int kSlots = 8;
using Tile = Vector<float, kSlots>;

template <class T>
using RowOperand = WholeOperand<T>;

// Read as it is used: 8 columns at once would fill 64 registers.
template <int Pitch>
struct ColumnLines {
  const u16* first;
};

struct Dot {
  static constexpr int kColumns = kTileColumns;

  FATTN_INLINE static constexpr int line_of(int column) { return column; }

  template <class T, int Pitch>
  FATTN_INLINE static ColumnLines<Pitch> read(const u16* first) {
    return {first + lane_column() * Pitch};
  }
};

template <class T>
FATTN_INLINE float add_pair_product(float sum, u32 a, u32 b) {
  if constexpr (kSame<T, Half>) {
    using Pair = Vector<_Float16, 2>;
    return __builtin_amdgcn_fdot2(bit_cast<Pair>(a), bit_cast<Pair>(b), sum, false);
  } else {
    sum = multiply_add(bit_cast<float>(a << 16), bit_cast<float>(b << 16), sum);
    return multiply_add(bit_cast<float>(a & 0xffff0000), bit_cast<float>(b & 0xffff0000), sum);
  }
}

template <class T, int Pitch>
FATTN_INLINE void multiply(Tile& tile, RowOperand<T> rows, ColumnLines<Pitch> columns) {
  // Unpinned, a resident bf16 operand would be widened once, outside the loop, into twice the registers.
  if constexpr (kSame<T, BFloat16>) pin(rows.words);
  FATTN_UNROLL
  for (int slot = 0; slot < kSlots; ++slot) {
    const auto column = WholeOperand<T>::read(columns.first + slot * Pitch);
    float sum = tile[slot];
    FATTN_UNROLL
    for (int pair = 0; pair < kDepth / 2; ++pair)
      sum = add_pair_product<T>(sum, rows.words[pair], column.words[pair]);
    tile[slot] = sum;
  }
  // Keeps the compiler from issuing the reads of every product before the first sum.
  pin(tile);
}

template <class T, int Rows, int Width>
using ColumnBlock = StraightBlock<Dot, T, Rows, Width>;

template <class T, int Rows, int Width>
using DepthBlock = TransposingBlock<Dot, T, Rows, Width>;

}  // namespace fattn
