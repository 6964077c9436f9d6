#pragma once

#include "kernels/attention/epilogue.h"
#include "kernels/attention/softmax.h"
#include "kernels/attention/split.h"
#include "kernels/attention/tile_scores.h"
#include "kernels/schedule/key_stream.h"
#include "kernels/schedule/pipeline.h"

namespace fattn {

// Forward attention in which every wave loads, meets the others at a barrier, and multiplies. A wave keeps
// kRowTiles tiles of queries and their outputs in registers. Where a whole output row would not fit,
// workgroups along y each take kValueDim channels of it.
template <class Config>
struct LockstepForward {
  using Params = ForwardParams;
  using Element = typename Config::Element;
  using Stream = KeyStream<Config>;
  using Scores = TileScores<Config>;

  static constexpr int kRowTiles = Config::kRowTiles;
  static constexpr int kWaveRows = kRowTiles * kTileRows;
  static constexpr int kRows = Config::kThreads / kLanes * kWaveRows;
  static constexpr int kKeys = Config::kKeys;
  static constexpr int kKeyTiles = kKeys / kTileColumns;
  static constexpr int kValueTiles = divide_up(Config::kValueDim, kTileColumns);

  using Parked = ParkedOperands<Element, Config::kHeadDim>;
  struct ParkingShared : Stream::Shared {
    typename Parked::Place queries[kRows / kTileRows];
  };
  using Shared = Either<Config::kParksQueries, ParkingShared, typename Stream::Shared>;

  // One wave's rows.
  struct Rows {
    const AttentionParams& p;
    const Tiling& tiling;
    const Work& work;
    int first_row;
    Either<Config::kParksQueries, Parked, RowOperands<Element, Config::kHeadDim, Config::kLeanQueries>>
        queries[kRowTiles];
    Scores scores[kRowTiles];
    Softmax<Element> softmax[kRowTiles];
    Tile out[kRowTiles][kValueTiles];

    template <class Visit>
    FATTN_INLINE void for_each_tile(Visit visit) {
      FATTN_UNROLL
      for (int i = 0; i < kRowTiles; ++i) visit(i, first_row + i * kTileRows);
    }

    FATTN_INLINE void attend(Stream& stream, Shared& shared) {
      RowLoad<Element, Config::kHeadDim, Config::kAligned> loads[kRowTiles];
      KeySpan span;
      const auto prepare = [&]() FATTN_LAMBDA {
        for_each_tile([&](int i, int row) FATTN_LAMBDA {
          const QueryRow at = work.readable_row(tiling, row + chunk_row());
          loads[i].request(
              {p.q.address(work.sequence.index, work.sequence.query_slot.start + at.query, at.head),
               p.q.strides[kChannelAxis], p.head_dim});
          scores[i].reset(p, tiling, work, row);
        });
        span = work.span(p, tiling, first_row, kWaveRows);
      };
      const auto receive = [&]() FATTN_LAMBDA {
        for_each_tile([&](int i, int) FATTN_LAMBDA {
          if constexpr (Config::kParksQueries) queries[i].place = &shared.queries[first_row / kTileRows + i];
          loads[i].receive(queries[i], p.head_dim);
        });
      };
      run_pipeline<Config::kStages>(stream, divide_up<u32>(work.keys.size(), kKeys), prepare, receive,
                                    [&](int block, int stage) FATTN_LAMBDA {
                                      const int first_key = work.keys.begin + block * kKeys;
                                      if (!span.some.meets(first_key, kKeys) || hides(first_key)) return;
                                      add_block(shared.keys[stage], shared.values[stage], first_key,
                                                span.all);
                                    });
    }

    FATTN_INLINE bool hides(int first_key) {
      bool hidden = true;
      for_each_tile([&](int i, int) FATTN_LAMBDA {
        hidden = hidden && scores[i].template hides<kKeyTiles>(p, work, first_key);
      });
      return hidden;
    }

    FATTN_INLINE void add_block(const typename Stream::KeyBlock& keys,
                                const typename Stream::ValueBlock& values, int first_key, Range interior) {
      Tile strips[kRowTiles][kKeyTiles] = {};
      multiply_block(strips, queries, keys);
      for_each_tile([&](int i, int) FATTN_LAMBDA {
        scores[i].apply(strips[i], p, work, first_key, interior);
        PerRow<float> factors;
        if (softmax[i].follow(strips[i], Scores::unit(p), factors)) scale_rows(out[i], factors);
      });
      RowOperands<Element, kKeys, true> weights[kRowTiles];
      for_each_tile([&](int i, int) FATTN_LAMBDA {
        softmax[i].exponentiate(strips[i]);
        scores[i].drop(strips[i], first_key);
        to_operands<false>(weights[i], strips[i]);  // a NaN weight reaches the result through the sum
      });
      multiply_block(out, weights, values);
    }
  };

  FATTN_INLINE static void serve(const Params& params, Work& work) {
    const AttentionParams& p = params.attention;
    if constexpr (Config::kPaged) check_pages<kRows>(p, params.tiling, work);
    const int first_channel = workgroup_y() * Config::kValueDim;
    const Range channels{first_channel, lesser(first_channel + Config::kValueDim, p.value_dim)};

    Rows rows{p, params.tiling, work, Config::kThreads == kLanes ? 0 : wave_index() * kWaveRows};
    rows.for_each_tile([&](int i, int) FATTN_LAMBDA { rows.softmax[i].reset(Scores::unit(p)); });
    if (work.keys.size() > 0) {
      auto& shared = shared_memory<Shared, Config>();
      Stream stream(p, work, channels, shared);
      rows.attend(stream, shared);
    }
    rows.for_each_tile([&](int i, int row) FATTN_LAMBDA {
      store_result<Config>(p, params.tiling, &params.split, work, row, channels,
                           rows.softmax[i].normalizers(Scores::unit(p)), rows.out[i]);
    });
  }

  FATTN_INLINE static void run(const Params& params) {
    if constexpr (Config::kSplits) {
      allow_next_kernel();
      SplitWorker<Config, kRows> worker(params);
      for (Work work; worker.next(work); barrier()) serve(params, work);
    } else {
      Work work;
      if (find_work<kRows>(params.attention, params.tiling, item_index(), work)) serve(params, work);
    }
  }
};

}  // namespace fattn
