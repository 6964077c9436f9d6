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
      visible_[row] = visible_keys(p.shape, work.sequence, at.query);
      if constexpr (kReadsTensors || Config::kAlibi)
        addends_[row] = QueryAddend::of(p, work.sequence, at.head, at.query);
      if constexpr (Config::kDropout)
        dropout_[row] = Dropout::of(p.dropout, work.sequence.index, at.head).from(at.query, lane_column());
    });
  }

  // Whether the bias, mask or segment ids hide all of N tiles of keys from the wave.
  template <int N>
  FATTN_INLINE bool hides(const AttentionParams& p, const Work& work, int first_key) const {
    if constexpr (!kReadsTensors) return false;
    // Most blocks that are shown at all show one of the first keys that the lanes hold.
    if (any_lane(addend(p, work, 0, first_key + lane_column()) != -infinity())) return false;
    bool shown = false;
    const Tile positions[N] = {};
    for_each_element(positions, [&](float, int row, int column) FATTN_LAMBDA {
      shown |= addend(p, work, row, first_key + lane_column() + column) != -infinity();
    });
    return !any_lane(shown);
  }

  // `interior` promises that every row sees every key of the strip.
  template <int N>
  FATTN_INLINE void apply(Tile (&strip)[N], const AttentionParams& p, const Work& work, int first_key,
                          bool interior) const {
    const int lane_key = first_key + lane_column();
    map_elements(strip, [&](float x, int row, int column) FATTN_LAMBDA {
      if constexpr (!Config::kDefersScale) x *= scale_;
      if constexpr (Config::kSoftcap) x = p.softcap * accurate_tanh(x);
      if constexpr (Config::kAlibi) x += addends_[row].alibi(lane_key + column);
      if constexpr (kReadsTensors) x = add_to_score(x, addend(p, work, row, lane_key + column));
      return x;
    });
    if (__builtin_expect(interior, 1)) return;
    PerRow<Range> columns;
    for_each_row([&](int row) FATTN_LAMBDA {
      columns[row] = {visible_[row].begin - lane_key, visible_[row].end - lane_key};
      pin(columns[row].begin);  // keeps the selects below from being hoisted into interior blocks
    });
    map_elements(strip, [&](float x, int row, int column)
                            FATTN_LAMBDA { return columns[row].contains(column) ? x : -infinity(); });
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
  // Keys past the work's last are masked later; here they only have to be safe to read.
  FATTN_INLINE float addend(const AttentionParams& p, const Work& work, int row, int key) const {
    key = lesser(key, greater(work.keys.end - 1, 0));
    bool shown = true;
    if constexpr (Config::kMask) shown &= addends_[row].mask_shows(p, key);
    if constexpr (Config::kSegments) shown &= addends_[row].segment_shows(p, work.sequence, key);
    float bias = 0;
    if constexpr (Config::kBias) bias = addends_[row].template read_bias<typename Config::Bias>(p, key);
    return shown ? bias : -infinity();
  }

  float scale_;
  PerRow<Range> visible_;
  PerRow<QueryAddend> addends_;
  PerRow<Dropout> dropout_;
};

}  // namespace fattn
