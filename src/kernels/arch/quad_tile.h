#pragma once

#include "kernels/arch/chunk.h"

// The tile of mma.sync and of the dot products; kTileRows is declared first. Four lanes share row r of the
// upper half and row r of the lower, and each holds two neighbouring columns of every 8. Word w of 8 packed
// slots is in half w % 2, columns from 8 * (w / 2).

namespace fattn {

inline constexpr int kTileColumns = 16;
inline constexpr int kSlots = 8;
inline constexpr int kLaneRows = 2;
inline constexpr int kSlotRun = 2;

struct Tile {
  float slots[kSlots];
  FATTN_INLINE float& operator[](int slot) { return slots[slot]; }
  FATTN_INLINE float operator[](int slot) const { return slots[slot]; }
};

FATTN_INLINE constexpr int slot_row(int slot) { return slot / 2 % 2; }
FATTN_INLINE constexpr int slot_column(int slot) { return slot / 4 * 8 + slot % 2; }
FATTN_INLINE int lane_row(int i) { return (lane_index() >> 2 & (kTileRows / 2 - 1)) + kTileRows / 2 * i; }
FATTN_INLINE int lane_column() { return 2 * (lane_index() & 3); }
FATTN_INLINE int chunk_row() { return lane_row(lane_index() & 1); }
FATTN_INLINE int chunk_column() { return 4 * (lane_index() & 2); }

template <class Combine>
FATTN_INLINE float across_row(float x, Combine combine) {
  return reduce_lanes<4>(x, combine);
}

namespace detail {
// Transposes a 2x2 block of words held by two lanes.
template <int Mask>
FATTN_INLINE void trade(u32& first, u32& second) {
  const bool upper = (lane_index() & Mask) != 0;
  const u32 received = shuffle_xor<Mask>(upper ? first : second);
  first = upper ? received : first;
  second = upper ? second : received;
}
}  // namespace detail

// A 4x4 transpose of words among the four lanes of a row.
template <class T>
FATTN_INLINE Chunk<T> swap_chunk(Chunk<T> chunk) {
  detail::trade<1>(chunk.words[0], chunk.words[1]);
  detail::trade<1>(chunk.words[2], chunk.words[3]);
  detail::trade<2>(chunk.words[0], chunk.words[2]);
  detail::trade<2>(chunk.words[1], chunk.words[3]);
  return chunk;
}

}  // namespace fattn
