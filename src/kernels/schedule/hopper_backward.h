#pragma once

#include "kernels/arch/bulk.h"
#include "kernels/arch/wgmma_turned.h"
#include "kernels/attention/gradient_store.h"
#include "kernels/attention/query_sums.h"
#include "kernels/attention/tile_gradients.h"

namespace fattn {

// One Sweep on Hopper. A producer warp feeds the copy engine, and two consumer groups have 64 rows each.
//
// With Config::kAddsQueries the key kernel forms dQ too, and adds it to the workspace: five products, where a
// second kernel makes seven. That product needs the dS of both groups, so it runs a block late. The groups
// are then free to fall out of step, and one's exponentials run under the other's products.
template <class Config>
struct HopperBackward {
  using Params = HopperGradientParams;
  using Element = typename Config::Element;
  using Gradients = TileGradients<Config>;
  using Piece = QueryPiece<Config::kPadRows>;

  static constexpr int kRows = Config::kRows, kColumns = Config::kColumns, kStages = Config::kStages;
  static constexpr bool kKeyRows = Config::kKeyRows, kAddsQueries = Config::kAddsQueries;
  static constexpr int kProducerWarps = 4, kConsumerWarps = kRows / kTileRows;
  static constexpr int kScoreStages = 2;

  struct Stage {
    SwizzledBlock<kColumns, Config::kHeadDim> heads;
    SwizzledBlock<kColumns, Config::kValueDim> values;
  };

  // A last part of the channels may read a panel too many, so the stages come first.
  struct Shared {
    Stage stages[kStages];
    SwizzledBlock<kRows, Config::kHeadDim> head_rows;
    SwizzledBlock<kRows, Config::kValueDim> value_rows;
    SwizzledBlock<kAddsQueries ? kRows : 8, kColumns> dscores[kScoreStages];
    Either<kAddsQueries, typename Piece::Sums, float> pieces[kConsumerWarps];
    ColumnStatistics<kColumns> statistics[kStages];
    PhaseBarrier rows_landed;
    Ring<kStages> column_ring;
    Ring<kScoreStages> score_ring;
  };

  FATTN_INLINE static void produce(const Params& params, const Sweep<Config>& sweep, Shared& shared) {
    const auto copy = [&](auto& block, const TensorMap& map, const SequenceLayout& layout,
                          const SweepTensor& from, int first, PhaseBarrier& landed) {
      if (!params.mapped) {
        copy_rows_by_hand(block, from.row(first), from.view.strides[kRowAxis], from.length - first,
                          from.channels, landed);
      } else if (lane_index() == 0) {
        copy_rows(block, map, {layout.starts ? 0 : from.sequence, from.head, from.start, from.length, first},
                  landed);
      }
    };
    const SequenceLayout& rows = kKeyRows ? sweep.p().keys : sweep.p().queries;
    const SequenceLayout& columns = kKeyRows ? sweep.p().queries : sweep.p().keys;
    copy(shared.head_rows, params.head_rows, rows, sweep.head_rows(), sweep.first_row, shared.rows_landed);
    copy(shared.value_rows, params.value_rows, rows, sweep.value_rows(), sweep.first_row, shared.rows_landed);
    RingCursor<kStages> to;
    for (int block = 0; block < sweep.blocks(); ++block, to.advance()) {
      const ColumnPlace at = sweep.block(block);
      PhaseBarrier& landed = shared.column_ring.full[to.stage];
      shared.column_ring.await_space(to);
      copy(shared.stages[to.stage].heads, params.head_columns, columns, sweep.head_columns(at), at.first,
           landed);
      copy(shared.stages[to.stage].values, params.value_columns, columns, sweep.value_columns(at), at.first,
           landed);
      if (kKeyRows && lane_index() == 0) {
        const i64 first = sweep.padded(at.head, at.first);
        copy_bytes(shared.statistics[to.stage].shifts, sweep.g.workspace.shifts + first, landed);
        copy_bytes(shared.statistics[to.stage].deltas, sweep.g.workspace.deltas + first, landed);
      }
    }
  }

  class Consumer {
   public:
    FATTN_INLINE Consumer(const Sweep<Config>& sweep, Shared& shared, int warp)
        : sweep_(sweep), shared_(shared), warp_(warp) {}

    FATTN_INLINE void run() {
      const int first_row = sweep_.first_row + warp_ * kTileRows;
      if (sweep_.blocks() > 0) {
        gradients_.reset(sweep_, first_row);
        interior_ = sweep_.span(first_row, kTileRows).all;
        shared_.rows_landed.wait(0);
        for (int block = 0; block < sweep_.blocks(); ++block) add_block(block);
        if constexpr (kAddsQueries) {
          shared_.score_ring.await_data(read_scores_);
          start_queries();
          await_product<0>(query_sums_);
          add_queries(sweep_.blocks() - 1);
        }
      }
      store_gradient<false>(sweep_, first_row, head_sums_);
      if constexpr (kKeyRows) store_gradient<true>(sweep_, first_row, value_sums_);
      if constexpr (kAddsQueries) await_added();
    }

   private:
    static constexpr int kPanelChannels = 64;
    FATTN_INLINE int group() const { return warp_ / 4; }

    FATTN_INLINE void add_block(int index) {
      const Stage& stage = shared_.stages[column_.stage];
      const ColumnPlace place = sweep_.block(index);
      const typename Gradients::Block block{sweep_, place, shared_.statistics[column_.stage],
                                            interior_.covers(place.first, kColumns)};
      typename Gradients::Strip weights, dscores;
      shared_.column_ring.await_data(column_);
      start_product<Element>(weights, shared_.head_rows, group() * kGroupRows, stage.heads);
      start_product<Element>(dscores, shared_.value_rows, group() * kGroupRows, stage.values);
      await_product<1>(weights);
      gradients_.weigh(weights, block);
      pin(weights);
      await_product<0>(dscores);
      gradients_.differentiate(weights, dscores, block);
      RowOperands<Element, kColumns> weight_operands, dscore_operands;
      to_operands<false>(dscore_operands, dscores);
      if constexpr (kKeyRows) to_operands<false>(weight_operands, weights);

      if constexpr (kAddsQueries) {
        share_scores(dscore_operands);
        // The first block multiplies whatever is there and drops it: a branch would serialise the products.
        if (index > 0) shared_.score_ring.await_data(read_scores_);
        start_queries();
      }
      if constexpr (kKeyRows)
        start_product(value_sums_, weight_operands, stage.values, true,
                      sweep_.part() * Config::kValuePart / kPanelChannels);
      start_product(head_sums_, dscore_operands, stage.heads, true,
                    sweep_.part() * Config::kHeadPart / kPanelChannels);
      if constexpr (kAddsQueries) {
        await_product<2>(query_sums_);
        if (index > 0) add_queries(index - 1);
      }
      await_product<0>(head_sums_);
      if constexpr (kKeyRows) pin(value_sums_);
      shared_.column_ring.release(column_);
      column_.advance();
    }

    FATTN_INLINE void share_scores(const RowOperands<Element, kColumns>& dscores) {
      shared_.score_ring.await_space(written_scores_);
      store_operands(shared_.dscores[written_scores_.stage], warp_ * kTileRows, dscores);
      publish_shared();
      shared_.score_ring.fill(written_scores_);
      written_scores_.advance();
    }

    FATTN_INLINE void start_queries() {
      const Piece first{group() * 4};
      start_turned_product<Element>(query_sums_, shared_.dscores[read_scores_.stage],
                                    first.first_row() / kPanelChannels, shared_.head_rows,
                                    first.first_channel() / kPanelChannels);
    }

    FATTN_INLINE void add_queries(int block) {
      shared_.score_ring.release(read_scores_);
      read_scores_.advance();
      const ColumnPlace at = sweep_.block(block);
      await_added();
      shared_.pieces[warp_].write(query_sums_);
      start_adding(Piece{warp_}.in(sweep_.g.workspace.query_sums, sweep_.padded(at.head, at.first)),
                   shared_.pieces[warp_]);
    }

    const Sweep<Config>& sweep_;
    Shared& shared_;
    int warp_;  // among the consumers
    RingCursor<kStages> column_;
    RingCursor<kScoreStages> written_scores_, read_scores_;
    Range interior_;
    Gradients gradients_;
    Tile head_sums_[Config::kHeadPart / kTileColumns] = {};
    Tile value_sums_[greater(Config::kValuePart / kTileColumns, 1)] = {};
    Tile query_sums_[Piece::kTiles];
  };

  FATTN_INLINE static void run(const Params& params) {
    TilePlace place;
    if (!Sweep<Config>::place(params.gradient, item_index(), place)) return;
    Shared& shared = shared_memory<Shared, Config>();
    if (thread_index() == 0) {
      shared.rows_landed.init(2);
      shared.column_ring.init(kConsumerWarps, kKeyRows ? 4 : 2);
      shared.score_ring.init(kConsumerWarps, kConsumerWarps);
      publish_barriers();
    }
    const Sweep<Config> sweep(params.gradient, place);
    barrier();
    const int warp = wave_index();
    if (warp < kProducerWarps) {
      give_up_registers<40>();
      if (warp == 0 && sweep.blocks() > 0) produce(params, sweep, shared);
    } else {
      claim_registers<232>();
      Consumer(sweep, shared, warp - kProducerWarps).run();
    }
  }
};

}  // namespace fattn
