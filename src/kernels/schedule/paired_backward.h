#pragma once

#include "kernels/attention/gradient_store.h"
#include "kernels/lane_strip.h"
#include "kernels/schedule/sweep_stream.h"

namespace fattn {

// dK and dV on AMD, with each tile of keys shared by two waves so that neither needs all the registers of a
// SIMD. The leader holds K and dV, and the follower V and dK. A block has two phases, each ended by a
// barrier:
//
//            leader                                follower                      both read
//   first    S, P                                  stages this block turned, dP  straight
//   second   dV, stages the next block straight    dS, dK                        turned
//
// So each wave's vector work runs under the other's product. P is handed over in shared memory.
template <class Config>
struct PairedBackward {
  using Params = GradientParams;
  using Element = typename Config::Element;
  using Gradients = TileGradients<Config>;
  using Strip = typename Gradients::Strip;

  static constexpr int kRowTiles = Config::kRowTiles, kColumns = Config::kColumns;
  static constexpr int kSideThreads = Config::kThreads / 2, kPairs = kSideThreads / kLanes;
  static constexpr int kWaveRows = kRowTiles * kTileRows;
  static constexpr bool kShortOfRegisters =
      sizeof(RowOperand<Element>) > sizeof(Chunk<Element>) || Config::kHeadDim > 128;
  static_assert(Config::kRows == kPairs * kWaveRows);

  // Q and dO.
  struct Straight {
    ColumnBlock<Element, kColumns, Config::kHeadDim> heads;
    ColumnBlock<Element, kColumns, Config::kValueDim> values;
  };
  struct Turned {
    DepthBlock<Element, kColumns, Config::kHeadPart> heads;
    DepthBlock<Element, kColumns, Config::kValuePart> values;
  };

  struct Shared {
    Straight straight;
    Turned turned;
    ColumnStatistics<kColumns> statistics[2];  // of even and odd blocks
    LaneStrip<Gradients::kTiles> weights[kPairs][kRowTiles];
  };

  template <bool Leads>
  class Wave {
   public:
    FATTN_INLINE Wave(const Sweep<Config>& sweep, Shared& shared, int pair)
        : sweep_(sweep), shared_(shared), pair_(pair), first_row_(sweep.first_row + pair * kWaveRows) {}

    FATTN_INLINE void run() {
      if (sweep_.blocks() > 0) sweep_blocks();
      for_each_tile([&](int i, int row) FATTN_LAMBDA { store_gradient<Leads>(sweep_, row, sums_[i]); });
    }

   private:
    static constexpr int kWidth = Leads ? Config::kHeadDim : Config::kValueDim;
    using Staged = Either<Leads, Straight, Turned>;

    template <class Visit>
    FATTN_INLINE void for_each_tile(Visit visit) const {
      FATTN_UNROLL
      for (int i = 0; i < kRowTiles; ++i) visit(i, first_row_ + i * kTileRows);
    }

    FATTN_INLINE Staged& staged() const {
      if constexpr (Leads) {
        return shared_.straight;
      } else {
        return shared_.turned;
      }
    }

    // Past the last block it is loaded once more, which costs less than the branches.
    FATTN_INLINE void request(int index) {
      const ColumnPlace at = sweep_.block(lesser(index, sweep_.blocks() - 1));
      const int part = Leads ? 0 : sweep_.part();
      request_columns(heads_, staged().heads, sweep_.head_columns(at), at.first, part);
      request_columns(values_, staged().values, sweep_.value_columns(at), at.first, part);
      if constexpr (Leads) statistic_.request(sweep_, at, shared_.statistics[index & 1]);
    }

    FATTN_INLINE void stage(int index) {
      if constexpr (kShortOfRegisters) {
        heads_.forget_offsets();
        values_.forget_offsets();
      }
      heads_.deposit(staged().heads);
      values_.deposit(staged().values);
      if constexpr (Leads) statistic_.deposit(shared_.statistics[index & 1]);
      request(index + 1);
    }

    FATTN_INLINE void sweep_blocks() {
      const SweepTensor rows = Leads ? sweep_.head_rows() : sweep_.value_rows();
      RowLoad<Element, kWidth, Config::kAligned> row_loads[kRowTiles];
      for_each_tile([&](int i, int row) FATTN_LAMBDA {
        request_rows(row_loads[i], rows, row);
        gradients_[i].reset(sweep_, row);
      });
      request(0);
      for_each_tile([&](int i, int) FATTN_LAMBDA { row_loads[i].receive(rows_[i], rows.channels); });
      if constexpr (Leads) stage(0);

      const KeySpan span = sweep_.span(first_row_, kWaveRows);
      for (int index = 0; index < sweep_.blocks(); ++index) {
        const ColumnPlace place = sweep_.block(index);
        const typename Gradients::Block block{sweep_, place, shared_.statistics[index & 1],
                                              span.all.covers(place.first, kColumns)};
        bool hidden = true;
        for_each_tile([&](int i, int) FATTN_LAMBDA { hidden = hidden && gradients_[i].hides(block); });
        if constexpr (Leads) {
          lead(index, block, !hidden);
        } else {
          follow(index, block, !hidden);
        }
      }
    }

    using Operands = RowOperands<Element, kColumns, true>[kRowTiles];

    // The first reads are under way during `prepare`.
    template <int N, class Rows, class Block, class Prepare>
    FATTN_INLINE static void add_product(Tile (&strips)[kRowTiles][N], const Rows (&rows)[kRowTiles],
                                         const Block& block, Prepare prepare) {
      ColumnReads<Config::kReadsAhead, N, Rows::kSteps, Block> columns(block);
      columns.start();
      prepare();
      go_first();
      multiply_reads(strips, rows, columns, Nothing{});
      go_last();
    }

    FATTN_INLINE void lead(int index, const typename Gradients::Block& block, bool shown) {
      Operands weights;
      barrier();
      if (shown) {
        Strip strips[kRowTiles] = {};
        add_product(strips, rows_, shared_.straight.heads, []() FATTN_LAMBDA {});
        for_each_tile([&](int i, int) FATTN_LAMBDA {
          Strip factors;
          gradients_[i].weigh(strips[i], block);
          gradients_[i].template differentiate<true, false>(strips[i], factors, block);
          shared_.weights[pair_][i].write(factors);
          to_operands<false>(weights[i], strips[i]);
          weights[i].pin_all();
        });
      }
      barrier();
      if (shown) add_product(sums_, weights, shared_.turned.values, []() FATTN_LAMBDA {});
      keep_order();
      stage(index + 1);
    }

    FATTN_INLINE void follow(int index, const typename Gradients::Block& block, bool shown) {
      Strip strips[kRowTiles] = {};
      const auto differentiate = [&]() FATTN_LAMBDA {
        for_each_tile([&](int i, int) FATTN_LAMBDA {
          gradients_[i].template differentiate<false, true>(strips[i], strips[i], block);
        });
      };
      barrier();
      stage(index);
      keep_order();
      if (shown) {
        add_product(strips, rows_, shared_.straight.values, [&]() FATTN_LAMBDA {
          if constexpr (Gradients::kShiftsPulls) differentiate();
        });
      }
      keep_order();
      barrier();
      if (!shown) return;
      Operands dscores;
      add_product(sums_, dscores, shared_.turned.heads, [&]() FATTN_LAMBDA {
        if constexpr (!Gradients::kShiftsPulls) differentiate();
        for_each_tile([&](int i, int) FATTN_LAMBDA {
          shared_.weights[pair_][i].update(
              strips[i], [](float pull, float factor) FATTN_LAMBDA { return pull * factor; });
          to_operands<false>(dscores[i], strips[i]);
        });
      });
    }

    const Sweep<Config>& sweep_;
    Shared& shared_;
    int pair_, first_row_;
    Gradients gradients_[kRowTiles];
    RowOperands<Element, kWidth, Config::kLeanRows> rows_[kRowTiles];
    BlockLoad<Config, Element, decltype(Staged::heads), kSideThreads> heads_;
    BlockLoad<Config, Element, decltype(Staged::values), kSideThreads> values_;
    StatisticLoad<Config, false> statistic_;
    Tile sums_[kRowTiles][(Leads ? Config::kValuePart : Config::kHeadPart) / kTileColumns] = {};
  };

  FATTN_INLINE static void run(const Params& params) {
    static_assert(2 * kColumns <= kSideThreads);
    TilePlace place;
    if (!Sweep<Config>::place(params, item_index(), place)) return;
    const Params& fresh = afresh(params);
    const Sweep<Config> sweep(fresh, place);
    Shared& shared = shared_memory<Shared, Config>();
    const int wave = wave_index();
    if (wave < kPairs) {
      Wave<true>(sweep, shared, wave).run();
    } else {
      Wave<false>(sweep, shared, wave - kPairs).run();
    }
  }
};

}  // namespace fattn
