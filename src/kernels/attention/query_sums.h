#pragma once

#include "kernels/lane_strip.h"

namespace fattn {

// Where the key kernel adds to dQ, each block of kPadRows queries (64 by 128 channels, or 128 by 64) is eight
// pieces of 16 rows by 64 channels, one for each wave.
template <class Config>
struct QueryPiece {
  static constexpr int kPadRows = Config::kPadRows;
  static constexpr int kPieces = 8, kChannels = 64, kTiles = kChannels / kTileColumns;
  // Without a copy engine, lanes add one float each, and those should be neighbours.
  using Sums = LaneStrip<kTiles, Config::kAddsInBulk ? 4 : 1>;

  int index;

  FATTN_INLINE static QueryPiece holding(u32 query, u32 channel) {
    return {static_cast<int>((channel / kChannels * kPadRows + query % kPadRows) / kTileRows)};
  }

  FATTN_INLINE int first_row() const { return index * kTileRows % kPadRows; }
  FATTN_INLINE int first_channel() const { return index * kTileRows / kPadRows * kChannels; }

  // Only the tiles that hold a result cross the memory bus. `queries` count from the block's first.
  FATTN_INLINE int used_tiles(int queries) const {
    return first_row() < queries ? lesser(kTiles, (Config::kHeadDim - first_channel()) / kTileColumns) : 0;
  }

  // `block` is the place of the block's first query in the arrays of GradientWorkspace.
  FATTN_INLINE Sums& in(float* sums, u64 block) const {
    return reinterpret_cast<Sums*>(sums)[block / kPadRows * kPieces + index];
  }
};

}  // namespace fattn
