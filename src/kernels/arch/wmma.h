#pragma once

#include "kernels/arch/amd_tile.h"

// RDNA3 and RDNA4: 16x16x16 WMMA in wave32. gfx11 wants each operand repeated in both halves of the wave.

namespace fattn {

inline constexpr int kTileColumns = 16;
inline constexpr int kSlots = 8;
using Tile = Vector<float, kSlots>;

#ifdef __GFX11__

template <class T>
using RowOperand = WholeOperand<T>;

// The hardware gives its even rows to the first half of the wave and its odd rows to the second.
FATTN_INLINE constexpr int wmma_row(int column) {
  return (column & ~15) | (column & 7) << 1 | (column & 8) >> 3;
}

template <class T>
FATTN_INLINE void multiply(Tile& tile, const RowOperand<T>& rows, const RowOperand<T>& columns) {
  if constexpr (kSame<T, Half>) {
    using In = Vector<_Float16, 16>;
    tile = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(bit_cast<In>(columns), bit_cast<In>(rows), tile);
  } else {
    using In = Vector<short, 16>;
    tile = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(bit_cast<In>(columns), bit_cast<In>(rows), tile);
  }
}

#else

template <class T>
using RowOperand = HalfOperand<T>;

FATTN_INLINE constexpr int wmma_row(int column) { return column; }

template <class T>
FATTN_INLINE void multiply(Tile& tile, const RowOperand<T>& rows, const RowOperand<T>& columns) {
  if constexpr (kSame<T, Half>) {
    using In = Vector<_Float16, 8>;
    tile = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(bit_cast<In>(columns), bit_cast<In>(rows), tile);
  } else {
    using In = Vector<short, 8>;
    tile = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(bit_cast<In>(columns), bit_cast<In>(rows), tile);
  }
}

#endif

struct Wmma {
  static constexpr int kColumns = kTileColumns;

  FATTN_INLINE static constexpr int line_of(int column) { return wmma_row(column); }

  template <class T, int Pitch>
  FATTN_INLINE static RowOperand<T> read(const u16* first) {
    return RowOperand<T>::read(first + lane_row(0) * Pitch);
  }
};

template <class T, int Rows, int Width>
using ColumnBlock = StraightBlock<Wmma, T, Rows, Width>;

template <class T, int Rows, int Width>
using DepthBlock = TransposingBlock<Wmma, T, Rows, Width>;

}  // namespace fattn
