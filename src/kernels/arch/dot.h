#pragma once

#include "kernels/arch/amd_blocks.h"

// gfx906 and RDNA2 have no matrix unit. A lane takes the dot products of its 2 rows, which its quad spreads
// at each step, with 4 columns, which LDS broadcasts.
//
// Decode would leave most rows of a tile empty, so the planner can ask for a narrow one. The wave then holds
// several copies of it, and each sums one slice of the depths.

namespace fattn {
#ifdef FATTN_TILE_ROWS
inline constexpr int kTileRows = FATTN_TILE_ROWS;
#else
inline constexpr int kTileRows = kLanes / 2;
#endif
}  // namespace fattn

#include "kernels/arch/quad_tile.h"

namespace fattn {

struct Dot {
  static constexpr int kColumns = kTileColumns;
  static constexpr int kPairs = kDepth * kTileRows / kLanes;  // of depths in a slice
  using Pairs = Vector<u32, kPairs>;

  FATTN_INLINE static int first_pair() { return static_cast<u32>(lane_index()) / (2 * kTileRows) * kPairs; }

  struct Columns {
    Pairs columns[4];
  };

  template <class T, class Lines>
  FATTN_INLINE static Columns read(const u16* first) {
    typedef Pairs Unaligned __attribute__((aligned(lesser(16, 4 * kPairs))));
    first += Lines::start_of(lane_column()) + 2 * first_pair();
    Columns loaded;
    FATTN_UNROLL
    for (int i = 0; i < 4; ++i)
      loaded.columns[i] = *reinterpret_cast<const Unaligned*>(first + Lines::start_of(i / 2 * 8 + i % 2));
    return loaded;
  }
};

// Pair p of a row is in word 2 * (p / 4) + row of its quad's lane p % 4.
template <class T>
struct RowOperand {
  Dot::Pairs rows[kLaneRows];

  FATTN_INLINE static RowOperand of(const Chunk<T>& chunk) {
    RowOperand operand;
    FATTN_UNROLL
    for (int i = 0; i < kLaneRows * Dot::kPairs; ++i) {
      const int row = i % kLaneRows, pair = Dot::first_pair() + i / kLaneRows;
      const u32 first = chunk.words[row], second = chunk.words[2 + row], word = pair < 4 ? first : second;
      operand.rows[row][i / kLaneRows] = Dot::kPairs >= 4 ? from_quad_lane(word, i / kLaneRows % 4)
                                                          : shuffle(word, (lane_index() & ~3) | (pair & 3));
    }
    return operand;
  }
};

template <class T>
FATTN_INLINE float add_pair_product(float sum, u32 a, u32 b) {
  if constexpr (kSame<T, Half>) {
    using Pair = Vector<_Float16, 2>;
    return __builtin_amdgcn_fdot2(bit_cast<Pair>(a), bit_cast<Pair>(b), sum, false);
  } else {
    sum = multiply_add(bit_cast<float>(a << 16), bit_cast<float>(b << 16), sum);
    return multiply_add(bit_cast<float>(a & 0xffff0000), bit_cast<float>(b & 0xffff0000), sum);
  }
}

template <class T>
FATTN_INLINE void multiply(Tile& tile, const RowOperand<T>& rows, const Dot::Columns& columns) {
  FATTN_UNROLL
  for (int i = 0; i < Dot::kPairs * kSlots; ++i) {
    const int pair = i / kSlots, slot = i % kSlots;
    tile[slot] = add_pair_product<T>(tile[slot], rows.rows[slot_row(slot)][pair],
                                     columns.columns[slot / 4 * 2 + slot % 2][pair]);
  }
  // Keeps the compiler from issuing the reads of every product before the first sum.
  for (float& sum : tile.slots) pin(sum);
}

template <class T, int Rows, int Width>
using ColumnBlock = StraightBlock<Dot, T, Rows, Width>;

template <class T, int Rows, int Width>
using DepthBlock = TransposingBlock<Dot, T, Rows, Width>;

}  // namespace fattn
