#pragma once

#include "kernels/arch/wgmma.h"
#include "kernels/attention/epilogue.h"
#include "kernels/attention/softmax.h"
#include "kernels/attention/tile_scores.h"

namespace fattn {

// Forward attention on Hopper. Workgroups stay resident and take one tile after another. In the producer
// group, one warp finds the work and three feed the copy engine with Q, K and V. Each consumer group has 64
// rows: it starts a block's scores together with the previous block's values, and takes the softmax while the
// latter run. The previous block may be the last of the previous tile, so the matrix unit does not drain
// between tiles.
template <class Config>
struct ProducerConsumerForward {
  using Params = HopperForwardParams;
  using Element = typename Config::Element;
  using Scores = TileScores<Config>;

  static constexpr int kConsumers = Config::kThreads / kGroupThreads - 1;
  static constexpr int kRows = kConsumers * kGroupRows;
  static constexpr int kKeys = Config::kKeys;
  static constexpr int kWorkStages =
      kConsumers == 1 ? 4 : 3;  // the one being stored, the open one, and those found ahead

  static constexpr int kLaunchRegisters = 65536 / (Config::kThreads * Config::kResident) / 8 * 8;
  static constexpr int kProducerRegisters = kConsumers == 3 ? 32 : 40;
  static constexpr int kConsumerRegisters =
      (kLaunchRegisters * (kConsumers + 1) - kProducerRegisters) / kConsumers / 8 * 8;

  // A tile with no keys still takes one block, of zeros. No blocks means no more work.
  struct Job {
    Work work;
    Range interior;  // keys that all rows see
    int blocks;
  };

  struct Shared {
    SwizzledBlock<kRows, Config::kHeadDim> queries[Config::kQueryStages];
    SwizzledBlock<kKeys, Config::kHeadDim> keys[Config::kStages];
    SwizzledBlock<kKeys, Config::kValueDim> values[Config::kStages];
    Job jobs[kWorkStages];
    Ring<kWorkStages> job_ring;
    Ring<Config::kQueryStages> query_ring;
    Ring<Config::kStages> key_ring, value_ring;
  };

  FATTN_INLINE static void find_jobs(const Params& params, Shared& shared) {
    const AttentionParams& p = params.attention;
    const Tiling& tiling = params.tiling;
    RingCursor<kWorkStages> at;
    const auto post = [&](const Job& job) {
      if (lane_index() == 0) {
        shared.jobs[at.stage] = job;
        shared.job_ring.full[at.stage].arrive();
      }
      at.advance();
      shared.job_ring.await_space(at);
    };
    const auto after = [&](int item) {
      if (!params.tickets) return item + params.workgroups;
      return params.workgroups + uniform(lane_index() == 0 ? take_ticket(params.tickets) : 0);
    };
    for (int item = workgroup_x(); item < tiling.items; item = after(item)) {
      TilePlace place;
      if (!place_item<kRows>(p.queries, tiling, p.sequences, item, place)) continue;
      const Sequence sequence = read_sequence(p, place.sequence);
      if (is_short(tiling, sequence)) continue;
      const auto work_of = [&](int unit) {
        return Work::of(p, tiling, sequence, place.unit * params.item_units + unit, place.tile * kRows);
      };
      const KeySpan span = work_of(0).span(p, tiling, 0, kRows);
      for (int unit = 0; unit < params.item_units; ++unit) {
        Job job{work_of(unit), span.all, greater(1, divide_up(span.some.size(), kKeys))};
        if (span.some.size() > 0) job.work.keys = span.some;
        post(job);
      }
    }
    if (lane_index() == 0) {
      shared.jobs[at.stage].blocks = 0;
      shared.job_ring.full[at.stage].arrive();
    }
  }

  // `window(work)` names the rows of a job's first block.
  template <bool EachBlock, class Block, int Stages, class Window>
  FATTN_INLINE static void feed(Shared& shared, Block (&blocks)[Stages], Ring<Stages>& ring,
                                const TensorMap& map, Window window) {
    RingCursor<Stages> to;
    for (RingCursor<kWorkStages> at;; at.advance()) {
      shared.job_ring.await_data(at);
      const Job& job = shared.jobs[at.stage];
      if (job.blocks == 0) return;
      const int count = EachBlock ? job.blocks : 1;
      RowWindow rows = window(job.work);
      shared.job_ring.release(at);
      for (int block = 0; block < count; ++block, to.advance(), rows.first += kKeys) {
        ring.await_space(to);
        if (lane_index() == 0) copy_rows(blocks[to.stage], map, rows, ring.full[to.stage]);
      }
    }
  }

  FATTN_INLINE static void produce(const Params& params, Shared& shared, int warp) {
    const AttentionParams& p = params.attention;
    const auto query_rows = [&](const Work& work) {
      const Sequence& s = work.sequence;
      return RowWindow{p.queries.starts ? 0 : s.index, work.first_head, s.query_slot.start, s.query_length,
                       work.row(params.tiling, 0).query};
    };
    const auto key_rows = [&](const Work& work) {
      const Sequence& s = work.sequence;
      return RowWindow{p.keys.starts ? 0 : s.key_batch, work.kv_head, s.key_start, work.keys.end,
                       work.keys.begin};
    };
    if (warp == 0) find_jobs(params, shared);
    if (warp == 1) feed<false>(shared, shared.queries, shared.query_ring, params.q, query_rows);
    if (warp == 2) feed<true>(shared, shared.keys, shared.key_ring, params.k, key_rows);
    if (warp == 3) feed<true>(shared, shared.values, shared.value_ring, params.v, key_rows);
  }

  class Consumer {
   public:
    FATTN_INLINE Consumer(const Params& params, Shared& shared, int warp)
        : p_(params.attention), tiling_(params.tiling), shared_(shared), warp_(warp) {}

    FATTN_INLINE void run() {
      if (!open_job()) return;
      if (kConsumers > 1 && group() == kConsumers - 1) give_turn(0);
      start_scores();
      await_product<0>(strip_);
      weigh();
      to_operands<false>(weights_, strip_);
      while (true) {
        while (blocks_left_ > 0) {
          start_both();
          const bool moved = weigh();
          finish_values();
          if (moved) scale_rows(out_, factors_);
          to_operands<false>(weights_, strip_);
        }
        const auto finished = job_;
        const PerRow<Normalizer> normalizers = softmax_.normalizers(Scores::unit(p_));
        job_.advance();
        if (open_job()) {
          start_both();
          weigh();
          finish_values();
          to_operands<false>(weights_, strip_);
          close_job(finished, normalizers);
        } else {
          start_values();
          finish_values();
          close_job(finished, normalizers);
          if (kConsumers > 1 && group() == 0)
            await_turn(0);  // takes back the turn that was given at the start
          return;
        }
      }
    }

   private:
    FATTN_INLINE int group() const { return warp_ / 4; }
    FATTN_INLINE int first_row() const { return warp_ * kTileRows; }

    FATTN_INLINE bool has_rows(const Work& work) const {
      return any_lane(work.first_row + first_row() < work.sequence.query_slot.rows * tiling_.pack.value);
    }

    FATTN_INLINE bool open_job() {
      shared_.job_ring.await_data(job_);
      const Job& job = shared_.jobs[job_.stage];
      blocks_left_ = uniform(job.blocks);
      if (blocks_left_ == 0) return false;
      first_key_ = job.work.keys.begin;
      interior_ = job.interior;
      has_rows_ = has_rows(job.work);
      scores_.reset(p_, tiling_, job.work, first_row());
      softmax_.reset(Scores::unit(p_));
      shared_.query_ring.await_data(query_);
      return true;
    }

    FATTN_INLINE void close_job(RingCursor<kWorkStages> job, const PerRow<Normalizer>& normalizers) {
      const Work& work = shared_.jobs[job.stage].work;
      if (has_rows(work))
        store_result<Config>(p_, tiling_, nullptr, work, first_row(), {0, p_.value_dim}, normalizers, out_);
      shared_.job_ring.release(job);
      summing_ = false;
    }

    FATTN_INLINE void start_scores() {
      shared_.key_ring.await_data(key_);
      start_product<Element>(strip_, shared_.queries[query_.stage], group() * kGroupRows,
                             shared_.keys[key_.stage]);
    }

    FATTN_INLINE void start_values() {
      shared_.value_ring.await_data(value_);
      start_product(out_, weights_, shared_.values[value_.stage], summing_);
      summing_ = true;
    }

    // Returns when the scores are there.
    FATTN_INLINE void start_both() {
      if constexpr (kConsumers > 1) await_turn(group());
      start_scores();
      start_values();
      if constexpr (kConsumers > 1) give_turn(group() + 1 == kConsumers ? 0 : group() + 1);
      await_product<1>(strip_);
    }

    FATTN_INLINE void finish_values() {
      await_product<0>(out_);
      shared_.value_ring.release(value_);
      value_.advance();
    }

    // Turns the products into weights. True if the output must be multiplied by factors_.
    FATTN_INLINE bool weigh() {
      shared_.key_ring.release(key_);
      key_.advance();
      if (--blocks_left_ == 0) {
        shared_.query_ring.release(query_);
        query_.advance();
      }
      // A warp past the last row only keeps its group company. The branch also keeps ptxas from moving the
      // next wait ahead of the exponentials.
      if (!has_rows_) return false;
      scores_.apply(strip_, p_, shared_.jobs[job_.stage].work, first_key_, interior_);
      bool moved = false;
      softmax_.follow(strip_, Scores::unit(p_), [&](const PerRow<float>& factors) {
        factors_ = factors;
        moved = true;
      });
      softmax_.exponentiate(strip_);
      scores_.drop(strip_, first_key_);
      pin(strip_);
      first_key_ += kKeys;
      return moved;
    }

    const AttentionParams& p_;
    const Tiling& tiling_;
    Shared& shared_;
    int warp_;  // among the consumers
    RingCursor<kWorkStages> job_;
    RingCursor<Config::kQueryStages> query_;
    RingCursor<Config::kStages> key_, value_;

    int blocks_left_, first_key_;
    Range interior_;
    bool has_rows_;
    bool summing_ = false;  // out_ holds earlier blocks of its tile
    Scores scores_;
    Softmax<Element> softmax_;
    PerRow<float> factors_;
    Tile strip_[kKeys / kTileColumns];
    RowOperands<Element, kKeys> weights_;
    Tile out_[Config::kValueDim / kTileColumns];
  };

  FATTN_INLINE static void run(const Params& params) {
    constexpr int kProducerWarps = 4, kConsumerWarps = 4 * kConsumers;
    Shared& shared = shared_memory<Shared, Config>();
    if (thread_index() == 0) {
      shared.job_ring.init(kConsumerWarps + kProducerWarps - 1);
      shared.query_ring.init(kConsumerWarps);
      shared.key_ring.init(kConsumerWarps);
      shared.value_ring.init(kConsumerWarps);
      publish_barriers();
    }
    barrier();
    const int warp = wave_index();
    if (warp < kProducerWarps) {
      give_up_registers<kProducerRegisters>();
      produce(params, shared, warp);
    } else {
      claim_registers<kConsumerRegisters>();
      Consumer(params, shared, warp - kProducerWarps).run();
    }
  }
};

}  // namespace fattn
