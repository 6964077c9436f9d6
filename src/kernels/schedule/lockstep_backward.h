#pragma once

#include "kernels/attention/gradient_store.h"
#include "kernels/schedule/pipeline.h"
#include "kernels/schedule/sweep_stream.h"

namespace fattn {

// One Sweep in which every wave loads, meets the others at a barrier, and multiplies. A wave keeps kRowTiles
// tiles of both row tensors in registers, or without Config::kKeepsRows loads each for every block.
template <class Config>
struct LockstepSweep {
  using Element = typename Config::Element;
  using Stream = SweepStream<Config>;
  using Stages = typename Stream::Stage[Config::kStages];
  using Gradients = TileGradients<Config>;
  using Strips = typename Gradients::Strip[Config::kRowTiles];

  static constexpr int kRowTiles = Config::kRowTiles;
  static constexpr int kWaveRows = kRowTiles * kTileRows;
  static_assert(Config::kRows == Config::kThreads / kLanes * kWaveRows);

  // Calls visit(tile, its first row in the workgroup).
  template <class Visit>
  FATTN_INLINE static void for_each_tile(Visit visit) {
    FATTN_UNROLL
    for (int i = 0; i < kRowTiles; ++i) visit(i, wave_index() * kWaveRows + i * kTileRows);
  }

  template <int Width>
  struct Rows {
    RowLoad<Element, Width, Config::kAligned> loads[kRowTiles];
    RowOperands<Element, Width, Config::kLeanRows> operands[kRowTiles];

    FATTN_INLINE void request(const SweepTensor& from, int first_row) {
      for_each_tile([&](int i, int row) FATTN_LAMBDA { request_rows(loads[i], from, first_row + row); });
    }
    FATTN_INLINE void receive(const SweepTensor& from) {
      for_each_tile([&](int i, int) FATTN_LAMBDA { loads[i].receive(operands[i], from.channels); });
    }

    template <class Block>
    FATTN_INLINE void multiply(Strips& strips, SweepTensor from, int first_row, const Block& block) {
      if constexpr (!Config::kKeepsRows) {
        // Or the addresses would be kept instead.
        pin(first_row);
        pin(from.channels);
        keep_order();
        request(from, first_row);
        receive(from);
      }
      multiply_block<Config::kReadsAhead>(strips, operands, block);
    }
  };

  // Calls consume(stage, place, P, dS) for each block. Waves skip a block of zeros, unless they are to meet
  // in `consume`.
  template <bool Skips, class Consume>
  FATTN_INLINE static void run(const Sweep<Config>& sweep, Stages& stages, Consume consume) {
    Rows<Config::kHeadDim> heads;
    Rows<Config::kValueDim> values;
    if constexpr (Config::kKeepsRows) {
      heads.request(sweep.head_rows(), sweep.first_row);
      values.request(sweep.value_rows(), sweep.first_row);
    }
    Gradients gradients[kRowTiles];
    for_each_tile([&](int i, int row) FATTN_LAMBDA { gradients[i].reset(sweep, sweep.first_row + row); });
    const auto receive_rows = [&]() FATTN_LAMBDA {
      if constexpr (Config::kKeepsRows) {
        heads.receive(sweep.head_rows());
        values.receive(sweep.value_rows());
      }
    };

    const KeySpan span = sweep.span(sweep.first_row + wave_index() * kWaveRows, kWaveRows);
    Stream stream(sweep, stages);
    run_pipeline<Config::kStages>(
        stream, sweep.blocks(), []() FATTN_LAMBDA {}, receive_rows,
        [&](int index, int stage_index) FATTN_LAMBDA {
          const typename Stream::Stage& stage = stages[stage_index];
          const ColumnPlace place = sweep.block(index);
          const typename Gradients::Block block{sweep, place, stage.statistics,
                                                span.all.covers(place.first, Config::kColumns)};
          if constexpr (Skips) {
            if (!span.some.meets(place.first, Config::kColumns)) return;
            bool hidden = true;
            for_each_tile([&](int i, int) FATTN_LAMBDA { hidden = hidden && gradients[i].hides(block); });
            if (hidden) return;
          }
          Strips weights = {}, dscores = {};
          heads.multiply(weights, sweep.head_rows(), sweep.first_row, stage.heads);
          for_each_tile([&](int i, int) FATTN_LAMBDA { gradients[i].weigh(weights[i], block); });
          values.multiply(dscores, sweep.value_rows(), sweep.first_row, stage.values);
          for_each_tile([&](int i, int)
                            FATTN_LAMBDA { gradients[i].differentiate(weights[i], dscores[i], block); });
          consume(stage, place, weights, dscores);
        });
  }
};

// dK and dV, or dQ. Each is summed in the registers of one wave, so it repeats bit for bit and needs no
// atomics.
template <class Config>
struct LockstepBackward {
  using Params = GradientParams;
  using Waves = LockstepSweep<Config>;
  using Strips = typename Waves::Strips;

  template <int N, class Block>
  FATTN_INLINE static void add_product(Tile (&sums)[Config::kRowTiles][N], const Strips& strips,
                                       const Block& block) {
    RowOperands<typename Config::Element, Config::kColumns, true> operands[Config::kRowTiles];
    Waves::for_each_tile([&](int i, int) FATTN_LAMBDA { to_operands<false>(operands[i], strips[i]); });
    multiply_block<Config::kReadsAhead>(sums, operands, block.depths());
  }

  FATTN_INLINE static void run(const Params& params) {
    TilePlace place;
    if (!Sweep<Config>::place(params, item_index(), place)) return;
    const Params& fresh = afresh(params);
    const Sweep<Config> sweep(fresh, place);
    Tile head_sums[Config::kRowTiles][Config::kHeadPart / kTileColumns] = {};
    Tile value_sums[Config::kRowTiles][greater(Config::kValuePart / kTileColumns, 1)] = {};
    if (sweep.blocks() > 0) {
      Waves::template run<true>(
          sweep, shared_memory<typename Waves::Stages, Config>(),
          [&](const auto& stage, ColumnPlace, const Strips& weights, const Strips& dscores) FATTN_LAMBDA {
            if constexpr (Config::kKeyRows) add_product(value_sums, weights, stage.values);
            add_product(head_sums, dscores, stage.heads);
          });
    }
    Waves::for_each_tile([&](int i, int row) FATTN_LAMBDA {
      store_gradient<false>(sweep, sweep.first_row + row, head_sums[i]);
      if constexpr (Config::kKeyRows) store_gradient<true>(sweep, sweep.first_row + row, value_sums[i]);
    });
  }
};

}  // namespace fattn
