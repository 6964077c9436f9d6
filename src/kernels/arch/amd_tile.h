#pragma once

#include "kernels/arch/amd_blocks.h"

// What MFMA and WMMA share. The product is formed transposed, so a lane holds one row, and the two
// halves of the wave hold the first and the last 8 of every 16 columns.

namespace fattn {

inline constexpr int kTileRows = kLanes / 2;
inline constexpr int kLaneRows = 1;
inline constexpr int kSlotRun = 8;

FATTN_INLINE int wave_half() { return static_cast<u32>(lane_index()) / kTileRows; }

FATTN_INLINE constexpr int slot_row(int) { return 0; }
FATTN_INLINE constexpr int slot_column(int slot) { return slot / 8 * 16 + slot % 8; }
FATTN_INLINE int lane_row(int) { return static_cast<u32>(lane_index()) % kTileRows; }
FATTN_INLINE int lane_column() { return 8 * wave_half(); }
FATTN_INLINE int chunk_row() { return lane_row(0); }
FATTN_INLINE int chunk_column() { return lane_column(); }

template <class T>
FATTN_INLINE Chunk<T> swap_chunk(const Chunk<T>& chunk) {
  return chunk;
}

template <class Combine>
FATTN_INLINE float across_row(float x, Combine combine) {
  return combine(x, shuffle_xor<kTileRows>(x));
}

// An operand of which each half of the wave holds 8 depths.
template <class T>
struct HalfOperand {
  Vector<u32, 4> words;

  FATTN_INLINE static HalfOperand of(const Chunk<T>& chunk) { return {bit_cast<Vector<u32, 4>>(chunk)}; }
  FATTN_INLINE static HalfOperand read(const u16* depths) {
    return {*reinterpret_cast<const Vector<u32, 4>*>(depths + lane_column())};
  }
};

}  // namespace fattn
