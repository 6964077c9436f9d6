#pragma once

#include "kernels/attention/gradient_store.h"
#include "kernels/lane_strip.h"
#include "kernels/schedule/sweep_stream.h"

namespace fattn {

// dK and dV on AMD, with each tile of keys shared by two waves so that neither needs all the registers of a
// SIMD. The leader holds K and dV, and the follower V and dK. A block has two phases, each ended by a
// barrier:
//
//            leader               follower           both read    both write
//   first    S, then P            dP - delta         straight     this block, turned
//   second   dV += P dO           dS, then dK        turned       the next block, straight
//
// The leader multiplies first, and its exponentials run under the follower's product. It hands P over in
// shared memory. Leaders stage Q and its shifts, and followers dO and its deltas.
template <class Config>
struct PairedBackward {
  using Params = GradientParams;
  using Element = typename Config::Element;
  using Gradients = TileGradients<Config>;
  using Strip = typename Gradients::Strip;
  using Stage = typename SweepStream<Config>::Stage;

  static constexpr int kRowTiles = Config::kRowTiles, kColumns = Config::kColumns;
  static constexpr int kSideThreads = Config::kThreads / 2, kPairs = kSideThreads / kLanes;
  static constexpr int kWaveRows = kRowTiles * kTileRows;
  static constexpr bool kShortOfRegisters =
      sizeof(RowOperand<Element>) > sizeof(Chunk<Element>) || Config::kHeadDim > 128;
  static_assert(Config::kRows == kPairs * kWaveRows && kColumns <= kSideThreads);

  struct Shared {
    Stage stage;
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
    using Stream = SweepStream<Config>;
    using OwnBlock = Either<Leads, typename Stream::HeadBlock, typename Stream::ValueBlock>;

    template <class Visit>
    FATTN_INLINE void for_each_tile(Visit visit) const {
      FATTN_UNROLL
      for (int i = 0; i < kRowTiles; ++i) visit(i, first_row_ + i * kTileRows);
    }

    template <bool Heads>
    FATTN_INLINE auto& block() const {
      if constexpr (Heads) {
        return shared_.stage.heads;
      } else {
        return shared_.stage.values;
      }
    }

    FATTN_INLINE static int own_column() { return static_cast<u32>(thread_index()) % kColumns; }

    FATTN_INLINE void request(ColumnPlace at) {
      request_columns(load_, block<Leads>(), Leads ? sweep_.head_columns(at) : sweep_.value_columns(at),
                      at.first);
      const GradientWorkspace& workspace = sweep_.g.workspace;
      statistic_ =
          ((Leads ? workspace.shifts : workspace.deltas) + sweep_.padded(at.head, at.first))[own_column()];
    }

    FATTN_INLINE void deposit_straight() const {
      load_.deposit(block<Leads>().straight);
      auto& statistics = shared_.stage.statistics;
      if (static_cast<u32>(thread_index()) % kSideThreads < kColumns)
        (Leads ? statistics.shifts : statistics.deltas)[own_column()] = statistic_;
    }

    FATTN_INLINE void sweep_blocks() {
      const SweepTensor rows = Leads ? sweep_.head_rows() : sweep_.value_rows();
      RowLoad<Element, kWidth, Config::kAligned> row_loads[kRowTiles];
      for_each_tile([&](int i, int row) FATTN_LAMBDA {
        request_rows(row_loads[i], rows, row);
        gradients_[i].reset(sweep_, row);
      });
      ColumnPlace place = sweep_.block(0);
      request(place);
      for_each_tile([&](int i, int) FATTN_LAMBDA { row_loads[i].receive(rows_[i], rows.channels); });
      deposit_straight();
      if constexpr (Leads) go_first();

      const KeySpan span = sweep_.span(first_row_, kWaveRows);
      for (int index = 1; index <= sweep_.blocks(); ++index) {
        const typename Gradients::Block block{sweep_, place, shared_.stage.statistics,
                                              span.all.covers(place.first, kColumns)};
        bool hidden = true;
        for_each_tile([&](int i, int) FATTN_LAMBDA { hidden = hidden && gradients_[i].hides(block); });
        // After the last block it is loaded once more, which costs less than the branches.
        place = sweep_.block(lesser(index, sweep_.blocks() - 1));
        add_block(block, !hidden, place);
      }
    }

    FATTN_INLINE void add_block(const typename Gradients::Block& current, bool shown, ColumnPlace next) {
      const auto stage_turned = [&]() FATTN_LAMBDA {
        if constexpr (kShortOfRegisters) load_.forget_offsets();
        load_.deposit(block<Leads>().turned);
        request(next);
      };
      Strip strips[kRowTiles] = {};
      barrier();
      if constexpr (!Leads) stage_turned();
      if (shown) first_phase(strips, current);
      if constexpr (Leads) stage_turned();
      barrier();
      if constexpr (!Leads) deposit_straight();
      if (shown) second_phase(strips);
      if constexpr (Leads) deposit_straight();
    }

    FATTN_INLINE void first_phase(Strip (&strips)[kRowTiles], const typename Gradients::Block& current) {
      multiply_block<Config::kReadsAhead>(strips, rows_, block<Leads>());
      for_each_tile([&](int i, int) FATTN_LAMBDA {
        if constexpr (Leads) {
          Strip factors;
          gradients_[i].weigh(strips[i], current);
          gradients_[i].template differentiate<true, false>(strips[i], factors, current);
          shared_.weights[pair_][i].write(factors);
        } else {
          gradients_[i].template differentiate<false, true>(strips[i], strips[i], current);
        }
      });
    }

    FATTN_INLINE void second_phase(Strip (&strips)[kRowTiles]) {
      RowOperands<Element, kColumns, true> operands[kRowTiles];
      for_each_tile([&](int i, int) FATTN_LAMBDA {
        if constexpr (!Leads)
          shared_.weights[pair_][i].update(
              strips[i], [](float pull, float factor) FATTN_LAMBDA { return pull * factor; });
        to_operands<false>(operands[i], strips[i]);
      });
      multiply_block<Config::kReadsAhead>(sums_, operands, block<!Leads>().depths());
    }

    const Sweep<Config>& sweep_;
    Shared& shared_;
    int pair_, first_row_;
    Gradients gradients_[kRowTiles];
    RowOperands<Element, kWidth, Config::kLeanRows> rows_[kRowTiles];
    BlockLoad<Config, Element, OwnBlock, false, kSideThreads> load_;
    float statistic_;
    Tile sums_[kRowTiles][(Leads ? Config::kValuePart : Config::kHeadPart) / kTileColumns] = {};
  };

  FATTN_INLINE static void run(const Params& params) {
    TilePlace place;
    if (!Sweep<Config>::place(params, item_index(), place)) return;
    const Sweep<Config> sweep(params, place);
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
