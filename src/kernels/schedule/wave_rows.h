#pragma once

#include "kernels/attention/epilogue.h"
#include "kernels/attention/softmax.h"
#include "kernels/attention/tile_scores.h"
#include "kernels/schedule/key_stream.h"

namespace fattn {

// What one wave keeps in registers in the forward pass: kRowTiles tiles of queries, their softmax and their
// outputs. Schedules call its steps in their own order. Where a whole output row would not fit, workgroups
// along y each take kValueDim channels of it.
template <class Config>
class WaveRows {
 public:
  using Element = typename Config::Element;
  using Stream = KeyStream<Config>;
  static constexpr int kRowTiles = Config::kRowTiles;
  static constexpr int kValueTiles = divide_up(Config::kValueDim, kTileColumns);
  static constexpr int kWaveRows = kRowTiles * kTileRows;
  static constexpr int kWorkgroupRows = Config::kThreads / kLanes * kWaveRows;

  using QueryLoads = RowLoad<Element, Config::kHeadDim, Config::kAligned>[kRowTiles];
  using Strips = Tile[kRowTiles][Config::kKeys / kTileColumns];
  using Weights = RowOperands<Element, Config::kKeys, true>[kRowTiles];

  using Parked = ParkedOperands<Element, Config::kHeadDim>;
  struct ParkingShared : Stream::Shared {
    typename Parked::Place queries[kWorkgroupRows / kTileRows];
  };
  using Shared = Either<Config::kParksQueries, ParkingShared, typename Stream::Shared>;

  FATTN_INLINE WaveRows(const ForwardParams& params, const Work& work)
      : params_(params),
        p_(params.attention),
        work_(work),
        first_row_(Config::kThreads == kLanes ? 0 : wave_index() * kWaveRows) {
    for_each_tile([&](int i, int) FATTN_LAMBDA { softmax_[i].reset(Scores::unit(p_)); });
  }

  FATTN_INLINE Range channels() const {
    const int first = workgroup_y() * Config::kValueDim;
    return {first, lesser(first + Config::kValueDim, p_.value_dim)};
  }
  FATTN_INLINE int blocks() const { return divide_up<u32>(work_.keys.size(), Config::kKeys); }

  FATTN_INLINE void request_queries(QueryLoads& loads) {
    const Sequence& s = work_.sequence;
    for_each_tile([&](int i, int row) FATTN_LAMBDA {
      const QueryRow at = work_.readable_row(params_.tiling, row + chunk_row());
      loads[i].request({p_.q.address(s.index, s.query_slot.start + at.query, at.head),
                        p_.q.strides[kChannelAxis], p_.head_dim});
      scores_[i].reset(p_, params_.tiling, work_, row);
    });
    span_ = work_.span(p_, params_.tiling, first_row_, kWaveRows);
  }

  FATTN_INLINE void receive_queries(QueryLoads& loads, Shared& shared) {
    for_each_tile([&](int i, int row) FATTN_LAMBDA {
      if constexpr (Config::kParksQueries) queries_[i].place = &shared.queries[row / kTileRows];
      loads[i].receive(queries_[i], p_.head_dim);
    });
  }

  FATTN_INLINE bool sees(int block) const {
    if (!span_.some.meets(first_key(block), Config::kKeys)) return false;
    bool hidden = true;
    for_each_tile([&](int i, int) FATTN_LAMBDA {
      hidden = hidden && scores_[i].template hides<Config::kKeys / kTileColumns>(p_, work_, first_key(block));
    });
    return !hidden;
  }

  using KeyReads = ColumnReads<Config::kReadsAhead, Config::kKeys / kTileColumns, Config::kHeadDim / kDepth,
                               typename Stream::KeyBlock>;
  using ValueReads =
      ColumnReads<Config::kReadsAhead, kValueTiles, Config::kKeys / kDepth, typename Stream::ValueBlock>;

  template <class Meanwhile = Nothing>
  FATTN_INLINE void add_products(Strips& strips, KeyReads& keys, Meanwhile meanwhile = {}) const {
    multiply_reads(strips, queries_, keys, meanwhile);
  }

  FATTN_INLINE void weigh(Weights& weights, Strips& strips, int block) {
    for_each_tile([&](int i, int) FATTN_LAMBDA {
      add_copies(strips[i]);
      scores_[i].apply(strips[i], p_, work_, first_key(block), span_.all);
      PerRow<float> factors;
      softmax_[i].follow(strips[i], Scores::unit(p_), factors,
                         [&]() FATTN_LAMBDA { scale_rows(out_[i], factors); });
    });
    for_each_tile([&](int i, int) FATTN_LAMBDA {
      softmax_[i].exponentiate(strips[i]);
      scores_[i].drop(strips[i], first_key(block));
      to_operands<false>(weights[i], strips[i]);  // a NaN weight reaches the result through the sum
    });
  }

  template <class Meanwhile = Nothing>
  FATTN_INLINE void add_values(const Weights& weights, ValueReads& values, Meanwhile meanwhile = {}) {
    multiply_reads(out_, weights, values, meanwhile);
  }

  FATTN_INLINE void store(const ForwardParams& params) {
    const AttentionParams& p = params.attention;

    for_each_tile([&](int i, int row) FATTN_LAMBDA {
      add_copies(out_[i]);
      store_result<Config>(p, params.tiling, &params.split, work_, row, channels(),
                           softmax_[i].normalizers(Scores::unit(p_)), out_[i]);
    });
  }

 private:
  using Scores = TileScores<Config>;

  template <class Visit>
  FATTN_INLINE void for_each_tile(Visit visit) const {
    FATTN_UNROLL
    for (int i = 0; i < kRowTiles; ++i) visit(i, first_row_ + i * kTileRows);
  }
  FATTN_INLINE int first_key(int block) const { return work_.keys.begin + block * Config::kKeys; }

  const ForwardParams& params_;
  const AttentionParams& p_;
  const Work& work_;
  int first_row_;
  KeySpan span_;
  Either<Config::kParksQueries, Parked, RowOperands<Element, Config::kHeadDim, Config::kLeanQueries>>
      queries_[kRowTiles];
  Scores scores_[kRowTiles];
  Softmax<Element> softmax_[kRowTiles];
  Tile out_[kRowTiles][kValueTiles] = {};
};

}  // namespace fattn
