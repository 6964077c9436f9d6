#pragma once

#include "kernels/arch/matrix.h"

// Shared memory that one product reads as a ColumnBlock and another as a DepthBlock. The second reads only
// the `Part` channels of workgroup_y(), which is below `Parts`.

namespace fattn {

#ifdef FATTN_NVIDIA

// ldmatrix reads one copy both ways.
template <class T, int Rows, int Width, int Part, int Parts>
struct DualBlock : ColumnBlock<T, Rows, greater(Width, Part* Parts)> {
  using Turned = DepthBlock<T, Rows, greater(Width, Part* Parts)>;

  struct Depths {
    const Turned& block;

    FATTN_INLINE ColumnOperand operand(int tile, int step) const {
      return block.operand((Parts == 1 ? 0 : workgroup_y() * (Part / kTileColumns)) + tile, step);
    }
  };

  FATTN_INLINE Depths depths() const { return {this->turned()}; }
};

#else

// Two copies.
template <class T, int Rows, int Width, int Part, int Parts>
struct DualBlock {
  static constexpr int kRows = Rows, kWidth = greater(Width, Part* Parts);
  static constexpr bool kWantsPairs = DepthBlock<T, Rows, Part>::kWantsPairs;

  ColumnBlock<T, Rows, Width> straight;
  DepthBlock<T, Rows, Part> turned;

  template <int Count>
  FATTN_INLINE void store(int row, int channel, const Chunk<T> (&chunks)[Count]) {
    if (Part * Parts <= Width || channel < Width) straight.store(row, channel, chunks);
    if constexpr (Parts > 1) channel -= workgroup_y() * Part;
    if (Parts == 1 || static_cast<u32>(channel) < Part) turned.store(row, channel, chunks);
  }

  FATTN_INLINE auto operand(int tile, int step) const { return straight.operand(tile, step); }
  FATTN_INLINE const auto& depths() const { return turned; }
};

#endif

}  // namespace fattn
