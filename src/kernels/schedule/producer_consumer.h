#pragma once

#include "kernels/arch/wgmma.h"
#include "kernels/attention/epilogue.h"
#include "kernels/attention/softmax.h"
#include "kernels/attention/tile_scores.h"
#include "kernels/schedule/hopper_producer.h"

namespace fattn {

// Forward attention on Hopper. Workgroups stay resident, and their producer group brings one tile after
// another. Each consumer group has 64 rows: it starts a block's scores together with the previous block's
// values, and takes the softmax while the latter run. The previous block may be the last of the previous
// tile, so the matrix unit does not drain between tiles.
template <class Config>
struct ProducerConsumerForward {
  using Params = HopperForwardParams;
  using Element = typename Config::Element;
  using Scores = TileScores<Config>;

  static constexpr int kConsumers = Config::kThreads / kGroupThreads - 1;
  static constexpr int kRows = kConsumers * kGroupRows;
  static constexpr int kKeys = Config::kKeys;
  using Producer = ForwardProducer<Config, kRows>;
  using Shared = typename Producer::Shared;
  using JobCursor = RingCursor<Producer::kJobStages>;

  static constexpr int kLaunchRegisters = 65536 / (Config::kThreads * Config::kResident) / 8 * 8;
  static constexpr int kProducerRegisters = kConsumers == 3 ? 32 : 40;
  static constexpr int kConsumerRegisters =
      (kLaunchRegisters * (kConsumers + 1) - kProducerRegisters) / kConsumers / 8 * 8;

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
      shared_.jobs.await_data(job_);
      const typename Producer::Job& job = shared_.jobs[job_];
      blocks_left_ = uniform(job.blocks);
      if (blocks_left_ < 0) return false;
      first_key_ = job.work.keys.begin;
      interior_ = job.interior;
      has_rows_ = has_rows(job.work);
      scores_.reset(p_, tiling_, job.work, first_row());
      softmax_.reset(Scores::unit(p_));
      shared_.query_ring.await_data(query_);
      return true;
    }

    FATTN_INLINE void close_job(JobCursor job, const PerRow<Normalizer>& normalizers) {
      const Work& work = shared_.jobs[job].work;
      if (has_rows(work))
        store_result<Config>(p_, tiling_, nullptr, work, first_row(), {0, p_.value_dim}, normalizers, out_);
      shared_.jobs.release(job);
      summing_ = false;
    }

    FATTN_INLINE void start_scores() {
      shared_.key_ring.await_data(key_);
      if constexpr (Config::kPaged) publish_shared();
      start_product<Element>(strip_, shared_.queries[query_.stage], group() * kGroupRows,
                             shared_.keys[key_.stage]);
    }

    FATTN_INLINE void start_values() {
      shared_.value_ring.await_data(value_);
      if constexpr (Config::kPaged) publish_shared();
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
      scores_.apply(strip_, p_, shared_.jobs[job_].work, first_key_, interior_);
      bool moved = false;
      softmax_.follow(strip_, Scores::unit(p_), factors_, [&] { moved = true; });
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
    JobCursor job_;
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
    Shared& shared = shared_memory<Shared, Config>();
    if (thread_index() == 0) {
      shared.init();
      publish_barriers();
    }
    barrier();
    const int warp = wave_index();
    if (warp < Producer::kWarps) {
      give_up_registers<kProducerRegisters>();
      Producer(params, shared).run(warp);
    } else {
      claim_registers<kConsumerRegisters>();
      Consumer(params, shared, warp - Producer::kWarps).run();
    }
  }
};

}  // namespace fattn
