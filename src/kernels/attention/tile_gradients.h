#pragma once

#include "kernels/attention/gradient_scales.h"
#include "kernels/attention/score.h"
#include "kernels/attention/sweep.h"
#include "kernels/tile.h"

namespace fattn {

// The shifts and deltas of a block of queries, in shared memory.
template <int Columns>
struct alignas(16) ColumnStatistics {
  float shifts[Columns], deltas[Columns];
};

// Turns the two products of one tile of rows, q.k and dO.v, into the weights P and the score gradients dS.
template <class Config>
class TileGradients {
 public:
  static constexpr bool kKeyRows = Config::kKeyRows;
  static constexpr int kTiles = Config::kColumns / kTileColumns;
  using Strip = Tile[kTiles];
  // Differentiating only adds to the second product, and so may come before it.
  static constexpr bool kShiftsPulls = !Config::kDropout && !Config::kRescales;

  struct Block {
    const Sweep<Config>& sweep;
    ColumnPlace place;
    const ColumnStatistics<Config::kColumns>& statistics;  // read only if the columns are queries
    bool interior;                                         // every row sees every column
  };

  FATTN_INLINE void reset(const Sweep<Config>& sweep, int first_row) {
    first_row_ = first_row;
    difference_scale_ = GradientScales<Config>::of(sweep.g, sweep.sequence.index, sweep.kv_head()).difference;
    if constexpr (!kKeyRows) {
      for_each_row([&](int row) FATTN_LAMBDA {
        const i64 at = sweep.padded(sweep.head, lesser(own_row(row), sweep.rows() - 1));
        shifts_[row] = sweep.g.workspace.shifts[at];
        deltas_[row] = sweep.g.workspace.deltas[at];
      });
    }
  }

  // Whether the mask or the segment ids hide the whole block from the wave.
  FATTN_INLINE bool hides(const Block& block) const {
    if constexpr (!Config::kMask && !Config::kSegments) return false;
    if (any_lane(shows(block, readable(block, 0, 0)))) return false;
    bool shown = false;
    const Strip positions = {};
    for_each_element(positions, [&](float, int row, int column)
                                    FATTN_LAMBDA { shown |= shows(block, readable(block, row, column)); });
    return !any_lane(shown);
  }

  // The part that needs only the first product. A softcap's slope would have to be kept until the second, so
  // then all is left to `differentiate`.
  FATTN_INLINE void weigh(Strip& products, const Block& block) const {
    if constexpr (!Config::kSoftcap) {
      const float scale = block.sweep.p().scale;
      if constexpr (!Config::kDefersScale)
        map_elements(products, [&](float x, int, int) FATTN_LAMBDA { return x * scale; });
      hide(products, block, -infinity());
      map_elements(products, [&](float x, int row, int column) FATTN_LAMBDA {
        return weight(x, Config::kDefersScale ? scale : 1, block, row, column);
      });
    }
  }

  // Leaves P after dropout in `weights`, and dS in `gradients`: by the product, or for a bias, by the score.
  // dS has one factor from each product; without `Weights` or `Pulls`, that product is not read and its
  // factor is left out.
  template <bool Weights = true, bool Pulls = true>
  FATTN_INLINE void differentiate(Strip& weights, Strip& gradients, const Block& block) const {
    const AttentionParams& p = block.sweep.p();
    const float cap_gain = Config::kSoftcap ? p.scale * fast_reciprocal(p.softcap) : 0;
    PerRow<Dropout> dropout;
    if constexpr (Config::kDropout) {
      const Dropout head = Dropout::of(p.dropout, block.sweep.sequence.index, block.place.head);
      for_each_row([&](int row) FATTN_LAMBDA {
        dropout[row] = from(head, own_row(row), block.place.first + lane_column());
      });
    }
    FATTN_UNROLL
    for (int i = 0; i < kTiles * kSlots; ++i) {
      const int tile = i / kSlots, slot = i % kSlots;
      const int row = slot_row(slot), column = tile * kTileColumns + slot_column(slot);
      float weight_now = Weights ? weights[tile][slot] : 1, pull = Pulls ? gradients[tile][slot] : 0,
            slope = 1;
      if constexpr (Config::kSoftcap && Weights) {
        const float squashed = accurate_tanh(weight_now * cap_gain);
        weight_now = weight(p.softcap * squashed, 1, block, row, column);
        if constexpr (!Config::kSumsBias) slope = multiply_add(-squashed, squashed, 1);
      }
      bool kept = true;
      if constexpr (Config::kDropout) {
        kept = from(dropout[row], 0, column).keeps(0, 0);
        pull = kept ? pull * p.dropout.keep_scale : 0;
      }
      pull -= kKeyRows ? block.statistics.deltas[lane_column() + column] : deltas_[row];
      if constexpr (Config::kRescales) pull *= difference_scale_;
      gradients[tile][slot] = weight_now * (Pulls ? pull : 1) * slope;
      if constexpr (Weights) weights[tile][slot] = kept ? weight_now : 0;
    }
    if constexpr (Config::kSoftcap && Weights) {
      hide(weights, block, 0);
      hide(gradients, block, 0);
    }
  }

 private:
  struct Pair {
    int query, key;
  };

  FATTN_INLINE int own_row(int row) const { return first_row_ + lane_row(row); }

  FATTN_INLINE static Dropout from(const Dropout& origin, int row, int column) {
    return kKeyRows ? origin.from(column, row) : origin.from(row, column);
  }

  FATTN_INLINE Pair position(const Block& block, int row, int column) const {
    column += block.place.first + lane_column();
    return kKeyRows ? Pair{column, own_row(row)} : Pair{own_row(row), column};
  }

  // Positions past either length are hidden later; here they only have to be safe to read.
  FATTN_INLINE Pair readable(const Block& block, int row, int column) const {
    const Sequence& s = block.sweep.sequence;
    const Pair at = position(block, row, column);
    return {lesser(at.query, s.query_length - 1), lesser(at.key, s.key_length - 1)};
  }

  FATTN_INLINE static bool shows(const Block& block, Pair at) {
    const AttentionParams& p = block.sweep.p();
    const Sequence& s = block.sweep.sequence;
    bool shown = true;
    if constexpr (Config::kMask) shown &= p.mask.at<u8>(s.index, block.place.head, at.query, at.key) != 0;
    if constexpr (Config::kSegments) {
      shown &= p.query_segments.at<int>(s.index, s.query_slot.start + at.query) ==
               p.key_segments.at<int>(s.index, s.segment_start + at.key);
    }
    return shown;
  }

  // `score` times `unit` is in natural-log units. `unit` is 1 wherever there is an addend.
  FATTN_INLINE float weight(float score, float unit, const Block& block, int row, int column) const {
    const AttentionParams& p = block.sweep.p();
    const Sequence& s = block.sweep.sequence;
    if constexpr (Config::kAlibi) {
      const Pair first = position(block, row, 0);
      score += alibi_addend(p.alibi_slopes.at<float>(s.index, block.place.head),
                            query_position(p.shape, s, first.query) - first.key, kKeyRows ? -column : column);
    }
    if constexpr (Config::kBias || Config::kMask || Config::kSegments) {
      const Pair at = readable(block, row, column);
      float bias = 0;
      if constexpr (Config::kBias)
        bias = bias_addend(p.bias.at<typename Config::Bias>(s.index, block.place.head, at.query, at.key));
      score = add_to_score(score, shows(block, at) ? bias : -infinity());
    }
    const float shift = kKeyRows ? block.statistics.shifts[lane_column() + column] : shifts_[row];
    return fast_exp2(multiply_add(score, unit * kLog2E, -shift));
  }

  FATTN_INLINE void hide(Strip& strip, const Block& block, float hidden) const {
    if (__builtin_expect(block.interior, 1)) return;
    const int first = block.place.first + lane_column();
    PerRow<Range> columns;
    for_each_row([&](int row) FATTN_LAMBDA {
      int position = own_row(row);
      pin(position);  // keeps all that follows out of interior blocks, and out of the loop's registers
      const Range visible = block.sweep.visible(position);
      columns[row] = {visible.begin - first, visible.end - first};
    });
    map_elements(strip, [&](float x, int row, int column)
                            FATTN_LAMBDA { return columns[row].contains(column) ? x : hidden; });
  }

  int first_row_;
  float difference_scale_;
  PerRow<float> shifts_, deltas_;
};

}  // namespace fattn
