#pragma once

#include "kernels/attention/score.h"
#include "kernels/attention/work.h"
#include "kernels/tile.h"

namespace fattn {

// Turns the products of one tile of query rows into scores: scale, softcap, addends and masks.
template <class Config>
class TileScores {
 public:
  static constexpr bool kReadsTensors = Config::kBias || Config::kMask || Config::kSegments;

  // With nothing between the product and softmax, a positive scale is left to the exponential's FMA.
  FATTN_INLINE static float unit(const AttentionParams& p) { return Config::kDefersScale ? p.scale : 1.0f; }

  FATTN_INLINE void reset(const AttentionParams& p, const Tiling& tiling, const Work& work, int first_row) {
    scale_ = p.scale;
    if constexpr (sizeof(typename Config::Cached) == 1) {
      scale_ *= read_descale(p.key_descale, work.sequence.index, work.kv_head);
    }
    if constexpr (Config::kSoftcap) scale_ /= p.softcap;
    for_each_row([&](int row) FATTN_LAMBDA {
      const QueryRow at = work.readable_row(tiling, first_row + lane_row(row));
      // With no queries, the row that stands in for them may be padding, whose bias may be anything.
      const bool stands_in = kReadsTensors && work.sequence.query_length == 0;
      const Range visible = stands_in ? Range{} : visible_keys(p.shape, work.sequence, at.query);
      visible_[row] = {visible.begin - lane_column(), visible.end - lane_column()};
      if constexpr (kReadsTensors || Config::kAlibi)
        addends_[row] = QueryAddend::of(p, work.sequence, at.head, at.query);
      if constexpr (Config::kDropout)
        dropout_[row] = Dropout::of(p.dropout, work.sequence.index, at.head).from(at.query, lane_column());
    });
  }

  // Whether the bias, mask or segment ids hide all of N tiles of keys from the wave.
  template <int N>
  FATTN_INLINE bool hides(const AttentionParams& p, const Work& work, int first_key) const {
    bool hidden = false;
    if constexpr (kReadsTensors) {
      with_addends<N>(p, work, first_key, [&](auto addend) FATTN_LAMBDA {
        // Most blocks that are shown at all show one of the first keys that the lanes hold.
        if (any_lane(addend(0, 0) != -infinity())) return;
        bool shown = false;
        const Tile positions[N] = {};
        for_each_element(positions, [&](float, int row, int column)
                                        FATTN_LAMBDA { shown |= addend(row, column) != -infinity(); });
        hidden = !any_lane(shown);
      });
    }
    return hidden;
  }

  // `interior` is KeySpan::all. Each of its edges costs mask code only in the blocks that reach past it.
  template <int N>
  FATTN_INLINE void apply(Tile (&strip)[N], const AttentionParams& p, const Work& work, int first_key,
                          Range interior) const {
    const int lane_key = first_key + lane_column();
    map_elements(strip, [&](float x, int row, int column) FATTN_LAMBDA {
      if constexpr (!Config::kDefersScale) x *= scale_;
      if constexpr (Config::kSoftcap) x = p.softcap * accurate_tanh(x);
      if constexpr (Config::kAlibi) x += addends_[row].alibi(lane_key, column);
      return x;
    });
    if constexpr (kReadsTensors) {
      with_addends<N>(p, work, first_key, [&](auto addend) FATTN_LAMBDA {
        map_elements(strip, [&](float x, int row, int column)
                                FATTN_LAMBDA { return add_to_score(x, addend(row, column)); });
      });
    }
    if (__builtin_expect(interior.covers(first_key, N * kTileColumns), 1)) return;
    if (first_key < interior.begin) hide_past<&Range::begin>(strip, first_key);
    if (first_key + N * kTileColumns > interior.end) hide_past<&Range::end>(strip, first_key);
  }

  // Zeroes the weights that dropout takes, once the softmax has summed them.
  template <int N>
  FATTN_INLINE void drop(Tile (&weights)[N], int first_key) const {
    if constexpr (Config::kDropout) {
      map_elements(weights, [&](float x, int row, int column) FATTN_LAMBDA {
        return dropout_[row].from(0, first_key).keeps(0, column) ? x : 0;
      });
    }
  }

 private:
  using Bias = typename Config::Bias;

  template <int Range::* Edge, int N>
  FATTN_INLINE void hide_past(Tile (&strip)[N], int first_key) const {
    PerRow<int> edge;
    for_each_row([&](int row) FATTN_LAMBDA {
      edge[row] = visible_[row].*Edge - first_key;
      pin(edge[row]);  // keeps the selects from being hoisted into interior blocks
    });
    map_elements(strip, [&](float x, int row, int column) FATTN_LAMBDA {
      return (column < edge[row]) == (Edge == &Range::end) ? x : -infinity();
    });
  }

  // Calls use(addend), with addend(row, column) for N tiles of keys. In a whole block of contiguous tensors,
  // each element is at a constant offset. Otherwise keys past the work's last, which are masked later, read
  // the last.
  template <int N, class Use>
  FATTN_INLINE void with_addends(const AttentionParams& p, const Work& work, int first_key, Use use) const {
    const i64 lane_key = first_key + lane_column();
    const bool dense = (!Config::kBias || p.bias.strides[3] == sizeof(Bias)) &&
                       (!Config::kMask || p.mask.strides[3] == 1) &&
                       (!Config::kSegments || p.key_segments.strides[1] == 4);
    if (dense && first_key + N * kTileColumns <= work.keys.end) {
      use([&](int row, int column) FATTN_LAMBDA { return addend(p, work, row, lane_key + column, true); });
    } else {
      const int last = greater(work.keys.end - 1, 0);
      use([&](int row, int column)
              FATTN_LAMBDA { return addend(p, work, row, lesser<int>(lane_key + column, last), false); });
    }
  }

  FATTN_INLINE float addend(const AttentionParams& p, const Work& work, int row, i64 key, bool dense) const {
    bool shown = true;
    if constexpr (Config::kMask) shown &= addends_[row].mask_shows(p, key, dense);
    if constexpr (Config::kSegments) shown &= addends_[row].segment_shows(p, work.sequence, key, dense);
    float bias = 0;
    if constexpr (Config::kBias) bias = addends_[row].template read_bias<Bias>(p, key, dense);
    return shown ? bias : -infinity();
  }

  float scale_;
  PerRow<Range> visible_;  // less lane_column()
  PerRow<QueryAddend> addends_;
  PerRow<Dropout> dropout_;
};

}  // namespace fattn
