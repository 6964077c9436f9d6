#pragma once

#include "kernels/tile.h"

namespace fattn {

// Where the key kernel adds to dQ, each block of PadRows queries (64 by 128 channels, or 128 by 64) is eight
// pieces of 16 rows by 64 channels, one for each wave. A piece lies in memory as it does in the wave's
// registers.
template <int PadRows>
struct QueryPiece {
  static constexpr int kPieces = 8, kChannels = 64, kTiles = kChannels / kTileColumns;
  static constexpr int kFloats = kTileRows * kChannels;
  static constexpr int kRowFloats = kPieces * kFloats / PadRows;
  static constexpr int kQuads = kFloats / 4 / kLanes;  // of a lane

  struct alignas(16) Quad {
    float values[4];
  };

  int index;

  FATTN_INLINE int first_row() const { return index * kTileRows % PadRows; }
  FATTN_INLINE int first_channel() const { return index * kTileRows / PadRows * kChannels; }

  // `block` is the place of the block's first query in the arrays of GradientWorkspace.
  FATTN_INLINE float* in(float* sums, i64 block) const { return sums + block * kRowFloats + index * kFloats; }

  FATTN_INLINE static Quad& quad(float* piece, int i) {
    return reinterpret_cast<Quad*>(piece)[i * kLanes + lane_index()];
  }

  FATTN_INLINE static void write(float* piece, const Tile (&strip)[kTiles]) {
    FATTN_UNROLL
    for (int i = 0; i < kQuads; ++i) {
      Quad four;
      FATTN_UNROLL
      for (int j = 0; j < 4; ++j) four.values[j] = strip[4 * i / kSlots][4 * i % kSlots + j];
      quad(piece, i) = four;
    }
  }

  FATTN_INLINE static void read(Tile (&strip)[kTiles], float* piece) {
    FATTN_UNROLL
    for (int i = 0; i < kQuads; ++i) {
      const Quad four = quad(piece, i);
      FATTN_UNROLL
      for (int j = 0; j < 4; ++j) strip[4 * i / kSlots][4 * i % kSlots + j] = four.values[j];
    }
  }
};

}  // namespace fattn
