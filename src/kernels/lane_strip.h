#pragma once

#include "kernels/tile.h"

namespace fattn {

// A strip in memory as it lies in a wave's registers, for another wave to take up lane by lane.
template <int N>
class LaneStrip {
 public:
  FATTN_INLINE void write(const Tile (&strip)[N]) {
    FATTN_UNROLL
    for (int i = 0; i < kQuads; ++i) {
      Quad quad;
      FATTN_UNROLL
      for (int j = 0; j < 4; ++j) quad.values[j] = strip[4 * i / kSlots][4 * i % kSlots + j];
      quads_[i][lane_index()] = quad;
    }
  }

  // Replaces each value of `strip` by change(it, the value stored).
  template <class Change>
  FATTN_INLINE void update(Tile (&strip)[N], Change change) const {
    FATTN_UNROLL
    for (int i = 0; i < kQuads; ++i) {
      const Quad quad = quads_[i][lane_index()];
      const int tile = 4 * i / kSlots, slot = 4 * i % kSlots;
      FATTN_UNROLL
      for (int j = 0; j < 4; ++j) strip[tile][slot + j] = change(strip[tile][slot + j], quad.values[j]);
    }
  }

 private:
  struct alignas(16) Quad {
    float values[4];
  };
  static constexpr int kQuads = N * kSlots / 4;
  Quad quads_[kQuads][kLanes];
};

}  // namespace fattn
