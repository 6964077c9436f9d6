#pragma once

#include "kernels/arch/bulk.h"
#include "kernels/attention/work.h"
#include "kernels/schedule/hopper_jobs.h"

namespace fattn {

// The producer group of producer_consumer.h: one warp finds the work, and three bring Q, K and V. They feed
// the copy engine, or with a paged cache, gather the rows themselves.
template <class Config, int Rows>
class ForwardProducer {
 public:
  static constexpr int kWarps = 4, kKeys = Config::kKeys, kConsumerWarps = Config::kThreads / kLanes - kWarps;
  // The job being stored, the open one, and those found ahead.
  static constexpr int kJobStages = kConsumerWarps == 4 ? 4 : 3;

  // A tile with no keys still takes one block, of zeros.
  struct Job {
    Work work;
    Range interior;  // keys that all rows see
    int blocks;
  };

  struct Shared {
    SwizzledBlock<Rows, Config::kHeadDim> queries[Config::kQueryStages];
    SwizzledBlock<kKeys, Config::kHeadDim> keys[Config::kStages];
    SwizzledBlock<kKeys, Config::kValueDim> values[Config::kStages];
    JobQueue<Job, kJobStages> jobs;
    Ring<Config::kQueryStages> query_ring;
    Ring<Config::kStages> key_ring, value_ring;

    FATTN_INLINE void init() {
      constexpr int kWrites = Config::kPaged ? kLanes : 1;
      jobs.init(kConsumerWarps + kWarps - 1);
      query_ring.init(kConsumerWarps, kWrites);
      key_ring.init(kConsumerWarps, kWrites);
      value_ring.init(kConsumerWarps, kWrites);
    }
  };

  FATTN_INLINE ForwardProducer(const HopperForwardParams& params, Shared& shared)
      : params_(params), p_(params.attention), shared_(shared) {}

  FATTN_INLINE void run(int warp) {
    if (warp == 0) find_jobs();
    if (warp == 1) bring_queries();
    if (warp == 2) bring_keys(shared_.keys, shared_.key_ring, params_.k, p_.k, p_.head_dim);
    if (warp == 3) bring_keys(shared_.values, shared_.value_ring, params_.v, p_.v, p_.value_dim);
    if constexpr (Config::kPaged) await_gathered();
  }

 private:
  FATTN_INLINE void find_jobs() {
    const Tiling& tiling = params_.tiling;
    shared_.jobs.deal(params_.dealing, tiling.items, [&](int item, auto post) {
      TilePlace place;
      if (!place_item<Rows>(p_.queries, tiling, p_.sequences, item, place)) return;
      Work first = Work::of(p_, tiling, read_sequence(p_, place.sequence), 0, place.tile * Rows);
      if (is_short(tiling, first.sequence)) return;
      const KeySpan span = first.span(p_, tiling, 0, Rows);
      if (span.some.size() > 0) first.keys = span.some;
      if constexpr (Config::kPaged) check_pages<Rows>(p_, tiling, first);
      for (int unit = 0; unit < params_.item_units; ++unit) {
        Work work =
            Work::of(p_, tiling, first.sequence, place.unit * params_.item_units + unit, first.first_row);
        work.keys = first.keys;
        post({work, span.all, greater(1, divide_up(work.keys.size(), kKeys))});
      }
    });
  }

  FATTN_INLINE void bring_queries() {
    RingCursor<Config::kQueryStages> to;
    shared_.jobs.follow([&](const Job& job) {
      const Work& work = job.work;
      const Sequence& s = work.sequence;
      if constexpr (Config::kPaged) {
        gather_rows(
            shared_.queries, shared_.query_ring, to, 1, p_.head_dim, [](int) { return 0; },
            [&](int row, int) {
              const QueryRow at = work.row(params_.tiling, row);
              return at.query < s.query_length ? p_.q.address(s.index, s.query_slot.start + at.query, at.head)
                                               : nullptr;
            });
      } else {
        stream_rows(shared_.queries, shared_.query_ring, to, 1, params_.q,
                    {p_.queries.starts ? 0 : s.index, work.first_head, s.query_slot.start, s.query_length,
                     work.row(params_.tiling, 0).query});
      }
    });
  }

  template <class Blocks>
  FATTN_INLINE void bring_keys(Blocks& blocks, Ring<Config::kStages>& ring, const TensorMap& map,
                               const HeadView& view, int channels) {
    RingCursor<Config::kStages> to;
    shared_.jobs.follow([&](const Job& job) {
      const Work& work = job.work;
      const Sequence& s = work.sequence;
      if constexpr (Config::kPaged) {
        gather_rows(
            blocks, ring, to, job.blocks, channels,
            [&](int row) {
              return row < work.keys.size() ? read_page_id(p_.cache, s, work.keys.begin + row) : -1;
            },
            [&](int row, int page) {
              const KeyPlace place = place_in_page(p_.cache, s, work.keys.begin + row, page);
              return page >= 0 ? view.address(place.batch, place.row, work.kv_head) : nullptr;
            });
      } else {
        stream_rows(
            blocks, ring, to, job.blocks, map,
            {p_.keys.starts ? 0 : s.key_batch, work.kv_head, s.key_start, work.keys.end, work.keys.begin});
      }
    });
  }

  const HopperForwardParams& params_;
  const AttentionParams& p_;
  Shared& shared_;
};

}  // namespace fattn
