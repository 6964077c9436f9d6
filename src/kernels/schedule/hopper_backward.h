#pragma once

#include "kernels/arch/bulk.h"
#include "kernels/arch/wgmma_turned.h"
#include "kernels/attention/gradient_store.h"
#include "kernels/attention/query_sums.h"
#include "kernels/attention/tile_gradients.h"
#include "kernels/schedule/hopper_jobs.h"

namespace fattn {

// Sweeps on Hopper. Workgroups stay resident. One producer warp finds the sweeps and brings their columns,
// another brings their rows, and two consumer groups have 64 rows each.
//
// With Config::kAddsQueries the key kernel forms dQ too, and adds it to the workspace: five products, where a
// second kernel makes seven. That product needs the dS of both groups, so it runs a block late. The groups
// are then free to fall out of step, and one's exponentials run under the other's products.
template <class Config>
struct HopperBackward {
  using Params = HopperGradientParams;
  using Element = typename Config::Element;
  using Gradients = TileGradients<Config>;
  using Piece = QueryPiece<Config>;

  static constexpr int kRows = Config::kRows, kColumns = Config::kColumns, kStages = Config::kStages;
  static constexpr bool kKeyRows = Config::kKeyRows, kAddsQueries = Config::kAddsQueries;
  static constexpr int kProducerWarps = 4, kConsumerWarps = kRows / kTileRows;
  static constexpr int kScoreStages = 2, kJobStages = 3;

  struct Job {
    SweepPlace place;
    int blocks;
  };

  struct Stage {
    SwizzledBlock<kColumns, Config::kHeadDim> heads;
    SwizzledBlock<kColumns, Config::kValueDim> values;
  };

  // A last part of the channels may read a panel too many, so the stages come first.
  struct Shared {
    Stage stages[kStages];
    SwizzledBlock<kRows, Config::kHeadDim> head_rows;
    SwizzledBlock<kRows, Config::kValueDim> value_rows;
    Either<kAddsQueries, SwizzledBlock<kRows, kColumns>, float> dscores[kScoreStages];
    Either<kAddsQueries, typename Piece::Sums, float> pieces[kConsumerWarps];
    ColumnStatistics<kColumns> statistics[kStages];
    JobQueue<Job, kJobStages> jobs;
    Ring<1> row_ring;
    Ring<kStages> column_ring;
    Ring<kScoreStages> score_ring;
  };

  template <bool OfKeys, class Block>
  FATTN_INLINE static void copy(const Params& params, Block& block, const TensorMap& map,
                                const SweepTensor& from, int first, PhaseBarrier& landed) {
    const AttentionParams& p = params.gradient.backward.attention;
    const bool packed{(OfKeys ? p.keys : p.queries).starts};
    if (!params.mapped) {
      copy_rows_by_hand(block, from.row(first), from.view.strides[kRowAxis], from.length - first,
                        from.channels, landed);
    } else if (lane_index() == 0) {
      copy_rows(block, map, {packed ? 0 : from.sequence, from.head, from.start, from.length, first}, landed);
    }
  }

  // The next item is taken only as this one's last blocks set out, so the long ones still spread evenly.
  FATTN_INLINE static void bring_columns(const Params& params, Shared& shared) {
    const GradientParams& g = params.gradient;
    RingCursor<kStages> to;
    shared.jobs.deal(params.dealing, g.tiling.items, [&](int item, auto post) {
      TilePlace place;
      if (!Sweep<Config>::place(g, item, place)) return;
      const Sweep<Config> sweep(g, place);
      post({sweep, sweep.blocks()});
      for (int block = 0; block < sweep.blocks(); ++block, to.advance()) {
        const ColumnPlace at = sweep.block(block);
        PhaseBarrier& landed = shared.column_ring.full[to.stage];
        shared.column_ring.await_space(to);
        Stage& stage = shared.stages[to.stage];
        copy<!kKeyRows>(params, stage.heads, params.head_columns, sweep.head_columns(at), at.first, landed);
        copy<!kKeyRows>(params, stage.values, params.value_columns, sweep.value_columns(at), at.first,
                        landed);
        if (kKeyRows && lane_index() == 0) {
          const i64 first = sweep.padded(at.head, at.first);
          copy_bytes(shared.statistics[to.stage].shifts, g.workspace.shifts + first, landed);
          copy_bytes(shared.statistics[to.stage].deltas, g.workspace.deltas + first, landed);
        }
      }
    });
  }

  FATTN_INLINE static void bring_rows(const Params& params, Shared& shared) {
    RingCursor<1> to;
    shared.jobs.follow([&](const Job& job) {
      if (job.blocks == 0) return;
      const Sweep<Config> sweep(params.gradient, job.place);
      PhaseBarrier& landed = shared.row_ring.full[0];
      shared.row_ring.await_space(to);
      copy<kKeyRows>(params, shared.head_rows, params.head_rows, sweep.head_rows(), sweep.first_row, landed);
      copy<kKeyRows>(params, shared.value_rows, params.value_rows, sweep.value_rows(), sweep.first_row,
                     landed);
      to.advance();
    });
  }

  // Where a consumer stands in each ring.
  struct Cursors {
    RingCursor<1> rows;
    RingCursor<kStages> column;
    RingCursor<kScoreStages> written_scores, read_scores;
  };

  // One warp's share of one sweep.
  class Consumer {
   public:
    FATTN_INLINE Consumer(const Sweep<Config>& sweep, Shared& shared, Cursors& at, int warp)
        : sweep_(sweep), shared_(shared), at_(at), warp_(warp) {}

    FATTN_INLINE void sum(int blocks) {
      const int first_row = sweep_.first_row + warp_ * kTileRows;
      gradients_.reset(sweep_, first_row);
      interior_ = sweep_.span(first_row, kTileRows).all;
      shared_.row_ring.await_data(at_.rows);
      for (int block = 0; block < blocks; ++block) add_block(block);
      if constexpr (kAddsQueries) {
        shared_.score_ring.await_data(at_.read_scores);
        start_queries();
        await_product<0>(query_sums_);
      }
      shared_.row_ring.release(at_.rows);
      at_.rows.advance();
      if constexpr (kAddsQueries) add_queries(blocks - 1);
    }

    FATTN_INLINE void store(const Sweep<Config>& sweep) {
      const int first_row = sweep.first_row + warp_ * kTileRows;
      store_gradient<false>(sweep, first_row, head_sums_);
      if constexpr (kKeyRows) store_gradient<true>(sweep, first_row, value_sums_);
    }

   private:
    static constexpr int kPanelChannels = 64;
    FATTN_INLINE int group() const { return warp_ / 4; }

    FATTN_INLINE void add_block(int index) {
      const Stage& stage = shared_.stages[at_.column.stage];
      const ColumnPlace place = sweep_.block(index);
      const typename Gradients::Block block{sweep_, place, shared_.statistics[at_.column.stage],
                                            interior_.covers(place.first, kColumns)};
      typename Gradients::Strip weights, dscores;
      shared_.column_ring.await_data(at_.column);
      start_product<Element>(weights, shared_.head_rows, group() * kGroupRows, stage.heads);
      const auto start_pulls = [&] {
        start_product<Element>(dscores, shared_.value_rows, group() * kGroupRows, stage.values);
      };
      // A bias passes through the registers of the second product.
      if constexpr (!Config::kBias) start_pulls();
      await_product<Config::kBias ? 0 : 1>(weights);
      gradients_.weigh(weights, block);
      pin(weights);
      if constexpr (Config::kBias) start_pulls();
      await_product<0>(dscores);
      gradients_.differentiate(weights, dscores, block);
      RowOperands<Element, kColumns> weight_operands, dscore_operands;
      to_operands<false>(dscore_operands, dscores);
      if constexpr (kKeyRows) to_operands<false>(weight_operands, weights);

      if constexpr (kAddsQueries) {
        share_scores(dscore_operands);
        // The first block multiplies whatever is there and drops it: a branch would serialise the products.
        if (index > 0) shared_.score_ring.await_data(at_.read_scores);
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
      shared_.column_ring.release(at_.column);
      at_.column.advance();
    }

    FATTN_INLINE void share_scores(const RowOperands<Element, kColumns>& dscores) {
      shared_.score_ring.await_space(at_.written_scores);
      store_operands(shared_.dscores[at_.written_scores.stage], warp_ * kTileRows, dscores);
      publish_shared();
      shared_.score_ring.fill(at_.written_scores);
      at_.written_scores.advance();
    }

    FATTN_INLINE void start_queries() {
      const Piece first{group() * 4};
      start_turned_product<Element>(query_sums_, shared_.dscores[at_.read_scores.stage],
                                    first.first_row() / kPanelChannels, shared_.head_rows,
                                    first.first_channel() / kPanelChannels);
    }

    FATTN_INLINE void add_queries(int block) {
      shared_.score_ring.release(at_.read_scores);
      at_.read_scores.advance();
      const ColumnPlace at = sweep_.block(block);
      await_added();
      shared_.pieces[warp_].write(query_sums_);
      const Piece piece{warp_};
      start_adding(piece.in(sweep_.g.workspace.query_sums, sweep_.padded(at.head, at.first)),
                   shared_.pieces[warp_],
                   piece.used_tiles(sweep_.sequence.query_length - at.first) * Piece::Sums::kTileBytes);
    }

    const Sweep<Config>& sweep_;
    Shared& shared_;
    Cursors& at_;
    int warp_;  // among the consumers
    Range interior_;
    Gradients gradients_;
    Tile head_sums_[Config::kHeadPart / kTileColumns] = {};
    Tile value_sums_[greater(Config::kValuePart / kTileColumns, 1)] = {};
    Tile query_sums_[Piece::kTiles];
  };

  FATTN_INLINE static void consume(const GradientParams& g, Shared& shared, int warp) {
    Cursors at;
    for (RingCursor<kJobStages> job;; job.advance()) {
      shared.jobs.await_data(job);
      const int blocks = uniform(shared.jobs[job].blocks);
      if (blocks < 0) break;
      const Sweep<Config> sweep(g, shared.jobs[job].place);
      Consumer consumer(sweep, shared, at, warp);
      if (blocks > 0) consumer.sum(blocks);
      consumer.store({g, shared.jobs[job].place});  // read again, so that the loop need not hold it
      shared.jobs.release(job);
    }
    if constexpr (kAddsQueries) await_added();
  }

  FATTN_INLINE static void run(const Params& params) {
    Shared& shared = shared_memory<Shared, Config>();
    if (thread_index() == 0) {
      shared.jobs.init(kConsumerWarps + 1);
      shared.row_ring.init(kConsumerWarps, 2);
      shared.column_ring.init(kConsumerWarps, kKeyRows ? 4 : 2);
      shared.score_ring.init(kConsumerWarps, kConsumerWarps);
      publish_barriers();
    }
    barrier();
    const int warp = wave_index();
    if (warp < kProducerWarps) {
      give_up_registers<40>();
      if (warp == 0) bring_columns(params, shared);
      if (warp == 1) bring_rows(params, shared);
    } else {
      claim_registers<232>();
      consume(params.gradient, shared, warp - kProducerWarps);
    }
  }
};

}  // namespace fattn
