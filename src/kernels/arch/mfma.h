#pragma once

#include "kernels/arch/amd_tile.h"

// CDNA: 32x32 MFMA. A step of 16 depths is one instruction on gfx950, two before it, and four for gfx908's
// bf16. Both operands split the depths in the same way, so their order does not matter.

namespace fattn {

inline constexpr int kTileColumns = 32;
inline constexpr int kSlots = 16;
using Tile = Vector<float, kSlots>;

template <class T>
using RowOperand = HalfOperand<T>;

struct Mfma {
  static constexpr int kColumns = kTileColumns;

  // The hardware deals its rows to the halves of the wave in fours; swapping bits 2 and 3 makes that eights.
  FATTN_INLINE static int column_of(int hardware_row) {
    return (hardware_row & ~12) | (hardware_row & 4) << 1 | (hardware_row & 8) >> 1;
  }

  template <class T, class Lines>
  FATTN_INLINE static HalfOperand<T> read(const u16* first) {
    return HalfOperand<T>::read(first + Lines::start_of(column_of(lane_row(0))));
  }
};

template <class T>
FATTN_INLINE void multiply(Tile& tile, const HalfOperand<T>& rows, const HalfOperand<T>& columns) {
#ifdef __gfx950__
  if constexpr (kSame<T, Half>) {
    using In = Vector<_Float16, 8>;
    tile = __builtin_amdgcn_mfma_f32_32x32x16_f16(bit_cast<In>(columns), bit_cast<In>(rows), tile, 0, 0, 0);
  } else {
    using In = Vector<__bf16, 8>;
    tile = __builtin_amdgcn_mfma_f32_32x32x16_bf16(bit_cast<In>(columns), bit_cast<In>(rows), tile, 0, 0, 0);
  }
#else
  FATTN_UNROLL
  for (int i = 0; i < 4; i += 2) {
    const Vector<u32, 2> a{columns.words[i], columns.words[i + 1]}, b{rows.words[i], rows.words[i + 1]};
    if constexpr (kSame<T, Half>) {
      using In = Vector<_Float16, 4>;
      tile = __builtin_amdgcn_mfma_f32_32x32x8f16(bit_cast<In>(a), bit_cast<In>(b), tile, 0, 0, 0);
    } else {
#ifdef __gfx908__
      using In = Vector<short, 2>;
      tile = __builtin_amdgcn_mfma_f32_32x32x4bf16(bit_cast<In>(u32{a[0]}), bit_cast<In>(u32{b[0]}), tile, 0,
                                                   0, 0);
      tile = __builtin_amdgcn_mfma_f32_32x32x4bf16(bit_cast<In>(u32{a[1]}), bit_cast<In>(u32{b[1]}), tile, 0,
                                                   0, 0);
#else
      using In = Vector<short, 4>;
      tile = __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(bit_cast<In>(a), bit_cast<In>(b), tile, 0, 0, 0);
#endif
    }
  }
#endif
}

template <class T, int Rows, int Width>
using ColumnBlock = StraightBlock<Mfma, T, Rows, Width>;

#ifdef __gfx950__

// Each 16 lanes name the quads of a block of 4 rows by 16 channels, and each lane receives one channel of it.
// Rows an odd multiple of 64 bytes apart keep the four on separate banks.
template <class T, int Rows, int Width>
struct DepthBlock {
  static constexpr int kRows = Rows, kWidth = Width;
  static constexpr bool kWantsPairs = false;
  alignas(16) u16 rows[Rows][Width | 32];

  FATTN_INLINE void store(int row, int channel, const Chunk<T> (&chunk)[1]) {
    *reinterpret_cast<Vector<u32, 4>*>(&rows[row][channel]) = bit_cast<Vector<u32, 4>>(chunk[0]);
  }

  FATTN_INLINE HalfOperand<T> operand(int tile, int step) const {
    using Quad = __attribute__((address_space(3))) Vector<short, 4>;
    const int lane = lane_index();
    const int row = step * kDepth + lane_column() + (lane >> 2 & 3);
    const int channel = tile * kTileColumns + Mfma::column_of((lane & 16) | (lane & 3) << 2);
    const auto first = __builtin_amdgcn_ds_read_tr16_b64_v4i16((Quad*)&rows[row][channel]);
    const auto second = __builtin_amdgcn_ds_read_tr16_b64_v4i16((Quad*)&rows[row + 4][channel]);
    return {bit_cast<Vector<u32, 4>>(__builtin_shufflevector(first, second, 0, 1, 2, 3, 4, 5, 6, 7))};
  }
};

#else

template <class T, int Rows, int Width>
using DepthBlock = TransposingBlock<Mfma, T, Rows, Width>;

#endif

}  // namespace fattn
