#pragma once

#include "kernels/attention/query_sums.h"
#include "kernels/attention/sweep.h"

namespace fattn {

// dQ from a lockstep sweep of keys, under mma.sync: five products, where a second kernel makes seven. This
// one needs the dS of all waves, so it runs a block late. Each wave forms some tiles of it, and adds them to
// the workspace.
template <class Config>
class QueryAdder {
  using Element = typename Config::Element;
  using Piece = QueryPiece<Config>;
  static constexpr int kQueryTiles = Config::kColumns / kTileRows,
                       kChannelTiles = Config::kHeadDim / kTileColumns;
  static constexpr int kWaves = Config::kThreads / kLanes,
                       kWaveTiles = divide_up(kChannelTiles, kWaves / kQueryTiles);

 public:
  struct Shared {
    DepthBlock<Element, Config::kRows, Config::kHeadDim> keys;
    DepthBlock<Element, Config::kRows, Config::kColumns> dscores[2];  // of even and odd blocks
  };

  // A tile of keys as the row operand of the first product, which leaves their registers to the others.
  struct KeyOperands {
    static constexpr int kSteps = Config::kHeadDim / kDepth;
    Shared* shared;
    int first_row;

    FATTN_INLINE void set(int step, const Chunk<Element>& slots) {
      shared->keys.store_operand(first_row, step, RowOperand<Element>::of(slots));
    }
    FATTN_INLINE RowOperand<Element> operator[](int step) const {
      return shared->keys.turned().template operand<RowOperand<Element>>(
          static_cast<u32>(first_row) / kTileRows, step);
    }
  };

  template <class Operands>
  FATTN_INLINE static void store(Shared& shared, int block, int first_row, const Operands& dscores) {
    FATTN_UNROLL
    for (int step = 0; step < Operands::kSteps; ++step)
      shared.dscores[block & 1].store_operand(first_row, step, dscores[step]);
  }

  // A barrier must have passed since the block's dS was stored.
  FATTN_INLINE static void add(const Sweep<Config>& sweep, const Shared& shared, int block) {
    const u32 wave = static_cast<u32>(thread_index()) / kLanes;
    const int query_tile = wave % kQueryTiles, first_tile = wave / kQueryTiles * kWaveTiles;
    const ColumnPlace at = sweep.block(block);
    const int query = at.first + query_tile * kTileRows;
    __builtin_assume(wave < kWaves);
    if (first_tile >= kChannelTiles || query >= sweep.sequence.query_length) return;

    Tile sums[kWaveTiles] = {};
    unrolled<Config::kRows / kDepth>([&](int step) FATTN_LAMBDA {
      const auto dscores = shared.dscores[block & 1].template operand<RowOperand<Element>>(query_tile, step);
      FATTN_UNROLL
      for (int i = 0; i < kWaveTiles; ++i)
        multiply(sums[i], dscores, shared.keys.operand(lesser(first_tile + i, kChannelTiles - 1), step));
    });
    FATTN_UNROLL
    for (int i = 0; i < kWaveTiles; ++i) {
      const u32 tile = first_tile + i;
      if (tile >= kChannelTiles) break;
      auto& piece = Piece::holding(query, tile * kTileColumns)
                        .in(sweep.g.workspace.query_sums, sweep.padded(at.head, query));
      FATTN_UNROLL
      for (int slot = 0; slot < kSlots; ++slot)
        add_atomically(piece.at(tile % Piece::kTiles, slot), sums[i][slot]);
    }
  }
};

}  // namespace fattn
