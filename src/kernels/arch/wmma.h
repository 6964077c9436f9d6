#pragma once

#include "kernels/arch/amd_tile.h"

// RDNA3 and RDNA4: 16x16x16 WMMA in wave32. gfx11 wants each operand repeated in both halves of the wave.

namespace fattn {

inline constexpr int kTileColumns = 16;
inline constexpr int kSlots = 8;
using Tile = Vector<float, kSlots>;

#ifdef __GFX11__

// Both halves of the wave hold all 16 depths.
template <class T>
struct RowOperand {
  Vector<u32, 8> words;

  FATTN_INLINE static RowOperand of(const Chunk<T>& chunk) {
    RowOperand operand;
    FATTN_UNROLL
    for (int i = 0; i < 4; ++i) {
      const u32 own = chunk.words[i], other = shuffle_xor<kTileRows>(own);
      operand.words[i] = wave_half() == 0 ? own : other;
      operand.words[i + 4] = wave_half() == 0 ? other : own;
    }
    return operand;
  }
  FATTN_INLINE static RowOperand read(const u16* depths) {
    const auto* parts = reinterpret_cast<const Vector<u32, 4>*>(depths);
    return {__builtin_shufflevector(parts[0], parts[1], 0, 1, 2, 3, 4, 5, 6, 7)};
  }
};

// The hardware gives its even rows to the first half of the wave and its odd rows to the second.
FATTN_INLINE int column_of(int hardware_row) { return hardware_row >> 1 | (hardware_row & 1) << 3; }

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

FATTN_INLINE int column_of(int hardware_row) { return hardware_row; }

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

  template <class T, class Lines>
  FATTN_INLINE static RowOperand<T> read(const u16* first) {
    return RowOperand<T>::read(first + Lines::start_of(column_of(lane_row(0))));
  }
};

template <class T, int Rows, int Width>
using ColumnBlock = StraightBlock<Wmma, T, Rows, Width>;

template <class T, int Rows, int Width>
using DepthBlock = TransposingBlock<Wmma, T, Rows, Width>;

}  // namespace fattn
