#pragma once

#include "kernels/attention/gradient_store.h"
#include "kernels/attention/query_sums.h"

namespace fattn {

// The steps of a backward call that only stream through rows; see RowStep. A workgroup takes Config::kPadRows
// rows of one head, and kRowLanes lanes share a row.
template <class Config>
class GradientRowSteps {
 public:
  using Params = GradientParams;

  FATTN_INLINE static void run(const Params& g) {
    if (g.step == RowStep::kSumSinks) return sum_sinks(g, item_index());
    if (g.workspace.tickets && item_index() == 0 && thread_index() < kGradientTickets)
      g.workspace.tickets[thread_index()] = 0;
    const AttentionParams& p = g.backward.attention;
    const bool of_keys =
        g.step == RowStep::kSumShares || (Config::kRescales && g.step == RowStep::kMeasureValues);
    const SequenceLayout& side = of_keys ? p.keys : p.queries;
    TilePlace place;
    if (!place_item<kRows>(side, g.tiling, p.sequences, item_index(), place)) return;
    const GradientRowSteps steps(g, place);
    if (g.step == RowStep::kPrepare) return steps.prepare();
    if (g.step == RowStep::kSumShares) {
      steps.sum_shares(g.workspace.dk_shares, g.backward.dk, p.head_dim);
      return steps.sum_shares(g.workspace.dv_shares, g.backward.dv, p.value_dim);
    }
    if constexpr (Config::kRescales) steps.measure();
    if constexpr (Config::kAddsQueries) steps.store_queries();
  }

 private:
  using Element = typename Config::Element;
  using Output = typename Config::Output;
  using Scales = GradientScales<Config>;
  using Piece = QueryPiece<Config>;
  static constexpr int kRows = Config::kPadRows, kRowLanes = 8;
  static constexpr int kPassRows = Config::kThreads / kRowLanes;
  static constexpr int kLaneChunks = divide_up(Config::kValueDim, kRowLanes* kChunk);
  static constexpr bool kStagesDout = Config::kRescales || !kSame<Output, Element>;

  FATTN_INLINE GradientRowSteps(const Params& g, const TilePlace& place)
      : g_(g),
        p_(g.backward.attention),
        s_(read_sequence(p_, place.sequence)),
        head_(place.unit),
        first_row_(place.tile * kRows) {}

  FATTN_INLINE int own_row(int pass) const {
    return first_row_ + pass * kPassRows + thread_index() / kRowLanes;
  }
  FATTN_INLINE static int own_channel(int chunk) {
    return (chunk * kRowLanes + thread_index() % kRowLanes) * kChunk;
  }
  FATTN_INLINE i64 first_padded() const {
    return head_ * g_.workspace.padded_rows + first_padded_row<kRows>(p_.queries, s_.index);
  }

  // Channels past the last read as 0.
  template <class T>
  FATTN_INLINE void load(float (&values)[kChunk], const HeadView& view, int row, int channel) const {
    const int first = lesser(channel, (p_.value_dim - 1) & -kChunk);
    to_floats(values, load_channels<T, Config::kAligned>(view.address(s_.index, row, head_, first),
                                                         view.strides[kChannelAxis], p_.value_dim - first));
    FATTN_UNROLL
    for (int i = 0; i < kChunk; ++i)
      values[i] = channel + (Config::kAligned ? 0 : i) < p_.value_dim ? values[i] : 0;
  }

  FATTN_INLINE float read_dlse(int row) const {
    return g_.backward.dlse ? g_.backward.dlse.at<float>(s_.index, row, head_) : 0;
  }

  FATTN_INLINE void measure() const {
    const bool values = g_.step == RowStep::kMeasureValues;
    float largest = 0, largest_dlse = 0;
    for (int pass = 0; pass < kRows / kPassRows; ++pass) {
      if (own_row(pass) >= (values ? s_.key_length : s_.query_length)) break;
      const int row = (values ? s_.key_start : s_.query_slot.start) + own_row(pass);
      if (!values) largest_dlse = max_number(largest_dlse, magnitude(read_dlse(row)));
      FATTN_UNROLL
      for (int chunk = 0; chunk < kLaneChunks; ++chunk) {
        float loaded[kChunk];
        if (values) load<Element>(loaded, p_.v, row, own_channel(chunk));
        if (!values) load<Output>(loaded, g_.backward.dout, row, own_channel(chunk));
        for (const float x : loaded) largest = max_number(largest, magnitude(x));
      }
    }
    largest = reduce_lanes(largest, Max{});
    largest_dlse = reduce_lanes(largest_dlse, Max{});
    if (lane_index() != 0) return;
    GradientRanges& ranges = Scales::ranges(g_, s_.index, values ? head_ : p_.group.quotient(head_));
    raise_atomically(values ? ranges.value : ranges.dout, bit_cast<u32>(largest));
    if (largest_dlse > 0) raise_atomically(ranges.dlse, bit_cast<u32>(largest_dlse));
  }

  // The lane's share of rowsum(dO O), with the very dO that the products will get.
  FATTN_INLINE float stage_and_multiply(int row, bool exists, float dout_scale) const {
    float sum = 0;
    FATTN_UNROLL
    for (int chunk = 0; chunk < kLaneChunks; ++chunk) {
      const int channel = own_channel(chunk);
      float dout[kChunk], out[kChunk];
      load<Output>(dout, g_.backward.dout, row, channel);
      load<Output>(out, p_.out, row, channel);
      if constexpr (kStagesDout) {
        for (float& x : dout) x *= dout_scale;
        const Chunk<Element> staged = to_chunk<Element>(dout);
        if (exists && channel < p_.value_dim)
          store_chunk(g_.workspace.staged_dout.address(s_.index, row, head_, channel), staged);
        to_floats(dout, staged);
      }
      FATTN_UNROLL
      for (int i = 0; i < kChunk; ++i) sum = multiply_add(dout[i], out[i], sum);
    }
    return sum;
  }

  FATTN_INLINE void prepare() const {
    if (first_row_ >= s_.query_length) return;
    constexpr int kPasses = kRows / kPassRows;
    const GradientWorkspace& workspace = g_.workspace;
    const float dout_scale = Scales::of(g_, s_.index, p_.group.quotient(head_)).dout;
    const auto readable_row = [&](int query) FATTN_LAMBDA {
      return s_.query_slot.start + lesser(query, s_.query_length - 1);
    };

    // Every load is under way before the first store: lane i of a row finishes the row of pass i.
    const int own_pass = thread_index() % kRowLanes, query = own_row(own_pass);
    const float lse = p_.lse.at<float>(s_.index, readable_row(query), head_),
                dlse = read_dlse(readable_row(query));
    float product = 0;
    FATTN_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) {
      const float share =
          stage_and_multiply(readable_row(own_row(pass)), own_row(pass) < s_.query_length, dout_scale);
      const float sum = reduce_lanes<kRowLanes>(share, Add{});
      product = pass == own_pass ? sum : product;
    }
    if constexpr (Config::kAddsQueries) {
      const Tile zeros[Piece::kTiles] = {};
      const Piece piece{wave_index()};
      piece.in(workspace.query_sums, first_padded() + first_row_)
          .write(zeros, piece.used_tiles(s_.query_length - first_row_));
    }
    if (own_pass >= kPasses) return;

    const bool has_weights = query < s_.query_length && lse != -infinity();
    const float delta = has_weights ? product - dlse * dout_scale : 0;
    const i64 at = first_padded() + query;
    workspace.shifts[at] = has_weights ? multiply_add(lse, kLog2E, -Scales::kBoost) : infinity();
    workspace.deltas[at] = delta;
    if (g_.backward.dsinks && has_weights) {
      const float sink_weight = fast_exp2((p_.sinks.at<float>(head_) - lse) * kLog2E);
      workspace.sink_terms[at] = -sink_weight * delta * fast_reciprocal(dout_scale);
    }
  }

  FATTN_INLINE void store_queries() const {
    const Piece piece{wave_index()};
    Tile sums[Piece::kTiles] = {};
    piece.in(g_.workspace.query_sums, first_padded() + first_row_)
        .update(
            sums, [](float, float sum) FATTN_LAMBDA { return sum; },
            piece.used_tiles(s_.query_length - first_row_));
    query_gradient(g_.backward, s_, head_)
        .template store<Config>(sums, p_.scale, first_row_ + piece.first_row(), piece.first_channel());
  }

  FATTN_INLINE void sum_shares(const HeadView& shares, const HeadView& total, int channels) const {
    const Slot slot = read_slot(p_.keys, s_.index);
    const int count = g_.swept_heads.quotient(p_.group.value);
    for (int pass = 0; pass < kRows / kPassRows && own_row(pass) < slot.rows; ++pass) {
      const int row = slot.start + own_row(pass);
      for (int channel = own_channel(0); channel < channels; channel += kRowLanes * kChunk) {
        float sums[kChunk] = {};
        for (int share = head_ * count; share < (head_ + 1) * count; ++share) {
          const auto chunk = load_chunk<Element>(shares.address(s_.index, row, share, channel));
          FATTN_UNROLL
          for (int i = 0; i < kChunk; ++i) sums[i] += to_float(chunk[i]);
        }
        store_channels<Config::kAligned>(total.address(s_.index, row, head_, channel),
                                         total.strides[kChannelAxis], channels - channel,
                                         to_chunk<Element>(sums));
      }
    }
  }

  FATTN_INLINE static void sum_sinks(const Params& g, int head) {
    struct Shared {
      float waves[Config::kThreads / kLanes];
    };
    const float* terms = g.workspace.sink_terms + head * g.workspace.padded_rows;
    float sum = 0;
    for (i64 row = thread_index(); row < g.workspace.padded_rows; row += Config::kThreads) sum += terms[row];
    sum = reduce_lanes(sum, Add{});
    Shared& shared = shared_memory<Shared, Config>();
    if (lane_index() == 0) shared.waves[thread_index() / kLanes] = sum;
    barrier();
    sum = 0;
    for (const float wave : shared.waves) sum += wave;
    if (thread_index() == 0) g.backward.dsinks.at<float>(head) = sum;
  }

  const Params& g_;
  const AttentionParams& p_;
  Sequence s_;
  int head_, first_row_;
};

}  // namespace fattn
