#pragma once

#include "kernels/attention/gradient_store.h"
#include "kernels/schedule/pipeline.h"
#include "kernels/schedule/query_adder.h"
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
  using HeldOperands = RowOperands<Element, Width, Config::kLeanRows>;

  template <int Width, class Operands = HeldOperands<Width>>
  struct Rows {
    RowLoad<Element, Width, Config::kAligned> loads[kRowTiles];
    Operands operands[kRowTiles];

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
  template <bool Skips, class Consume, class Heads>
  FATTN_INLINE static void run(const Sweep<Config>& sweep, Stages& stages, Heads& heads, Consume consume) {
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
// atomics. With Config::kAddsQueries, a QueryAdder spares the second kernel.
template <class Config>
struct LockstepBackward {
  using Params = GradientParams;
  using Waves = LockstepSweep<Config>;
  using Strips = typename Waves::Strips;

  using Operands = RowOperands<typename Config::Element, Config::kColumns, true>[Config::kRowTiles];
  using HeadSums = Tile[Config::kRowTiles][Config::kHeadPart / kTileColumns];
  using ValueSums = Tile[Config::kRowTiles][greater(Config::kValuePart / kTileColumns, 1)];
  using Adder = QueryAdder<Config>;

  struct Shared {
    typename Waves::Stages stages;
  };
  struct AddingShared : Shared {
    typename Adder::Shared adder;
  };

  template <class Sums, class Block>
  FATTN_INLINE static void add_product(Sums& sums, Operands& operands, const Strips& strips,
                                       const Block& block) {
    Waves::for_each_tile([&](int i, int) FATTN_LAMBDA { to_operands<false>(operands[i], strips[i]); });
    multiply_block<Config::kReadsAhead>(sums, operands, block.depths());
  }

  FATTN_INLINE static void sum(const Sweep<Config>& sweep, HeadSums& head_sums, ValueSums& value_sums) {
    constexpr bool kAdds = Config::kAddsQueries;
    auto& shared = shared_memory<Either<kAdds, AddingShared, Shared>, Config>();
    using HeadOperands =
        Either<kAdds, typename Adder::KeyOperands, typename Waves::template HeldOperands<Config::kHeadDim>>;
    typename Waves::template Rows<Config::kHeadDim, HeadOperands> heads;
    if constexpr (kAdds)
      Waves::for_each_tile([&](int i, int row) FATTN_LAMBDA { heads.operands[i] = {&shared.adder, row}; });
    int block = 0;
    Waves::template run<!kAdds>(
        sweep, shared.stages, heads,
        [&](const auto& stage, ColumnPlace, const Strips& weights, const Strips& dscores) FATTN_LAMBDA {
          Operands operands;
          if constexpr (Config::kKeyRows) add_product(value_sums, operands, weights, stage.values);
          add_product(head_sums, operands, dscores, stage.heads);
          if constexpr (kAdds) {
            Waves::for_each_tile([&](int i, int row)
                                     FATTN_LAMBDA { Adder::store(shared.adder, block, row, operands[i]); });
            if (block > 0) Adder::add(sweep, shared.adder, block - 1);
            ++block;
          }
        });
    if constexpr (kAdds) {
      barrier();
      Adder::add(sweep, shared.adder, block - 1);
    }
  }

  FATTN_INLINE static void run(const Params& params) {
    TilePlace place;
    if (!Sweep<Config>::place(params, item_index(), place)) return;
    const Params& fresh = afresh(params);
    const Sweep<Config> sweep(fresh, place);
    HeadSums head_sums = {};
    ValueSums value_sums = {};
    if (sweep.blocks() > 0) sum(sweep, head_sums, value_sums);
    Waves::for_each_tile([&](int i, int row) FATTN_LAMBDA {
      store_gradient<false>(sweep, sweep.first_row + row, head_sums[i]);
      if constexpr (Config::kKeyRows) store_gradient<true>(sweep, sweep.first_row + row, value_sums[i]);
    });
  }
};

}  // namespace fattn
