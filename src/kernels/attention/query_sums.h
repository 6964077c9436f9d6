#pragma once

#include "kernels/lane_strip.h"

namespace fattn {

// Where the key kernel adds to dQ, each block of PadRows queries (64 by 128 channels, or 128 by 64) is eight
// pieces of 16 rows by 64 channels, one for each wave.
template <int PadRows>
struct QueryPiece {
  static constexpr int kPieces = 8, kChannels = 64, kTiles = kChannels / kTileColumns;
  using Sums = LaneStrip<kTiles>;

  int index;

  FATTN_INLINE int first_row() const { return index * kTileRows % PadRows; }
  FATTN_INLINE int first_channel() const { return index * kTileRows / PadRows * kChannels; }

  // `block` is the place of the block's first query in the arrays of GradientWorkspace.
  FATTN_INLINE Sums& in(float* sums, u64 block) const {
    return reinterpret_cast<Sums*>(sums)[block / PadRows * kPieces + index];
  }
};

}  // namespace fattn
