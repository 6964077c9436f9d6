#pragma once

#include "kernels/tile.h"

namespace fattn {

// A strip in memory as it lies in a wave's registers, for another wave to take up lane by lane. Lanes take
// turns after `Run` slots.
template <int N, int Run = 4>
class LaneStrip {
 public:
  static constexpr int kTileBytes = kLanes * sizeof(Tile);

  FATTN_INLINE void write(const Tile (&strip)[N], int tiles = N) {
    FATTN_UNROLL
    for (int first = 0; first < N * kSlots; first += Run) {
      Slots slots;
      FATTN_UNROLL
      for (int i = 0; i < Run; ++i) slots.values[i] = strip[first / kSlots][first % kSlots + i];
      if (first / kSlots < tiles) runs_[first / Run][lane_index()] = slots;
    }
  }

  // Replaces each value of the first `tiles` by change(it, the value stored).
  template <class Change>
  FATTN_INLINE void update(Tile (&strip)[N], Change change, int tiles = N) const {
    FATTN_UNROLL
    for (int first = 0; first < N * kSlots; first += Run) {
      const int tile = first / kSlots, slot = first % kSlots;
      if (tile >= tiles) continue;
      const Slots slots = runs_[first / Run][lane_index()];
      FATTN_UNROLL
      for (int i = 0; i < Run; ++i) strip[tile][slot + i] = change(strip[tile][slot + i], slots.values[i]);
    }
  }

  FATTN_INLINE float& at(int tile, int slot) {
    return runs_[tile * (kSlots / Run) + slot / Run][lane_index()].values[slot % Run];
  }

 private:
  struct alignas(4 * Run) Slots {
    float values[Run];
  };
  Slots runs_[N * kSlots / Run][kLanes];
};

}  // namespace fattn
