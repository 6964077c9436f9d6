#pragma once

#include "kernels/attention/partial.h"
#include "kernels/attention/score.h"
#include "kernels/attention/work.h"
#include "kernels/tile.h"

// Writes a tile's output and LSE, as the result or as one part of it.

namespace fattn {

// The last word on a row of the query slot: NaN for a bad sequence, nothing for an unused row, else the sink.
FATTN_INLINE Normalizer finish_row(const AttentionParams& p, const Sequence& s, QueryRow at,
                                   Normalizer keys) {
  if (p.sinks) keys = keys.with_sink(p.sinks.at<float>(at.head));
  if (at.query >= s.query_length) keys = {0, -infinity()};
  return s.valid ? keys : Normalizer{not_a_number(), not_a_number()};
}

// Rows of `out` and `lse` are counted from `start`; `queries` of them exist.
struct ResultRows {
  const HeadView& out;
  const View<3>& lse;
  int batch, start, queries;
};

template <class T, bool Aligned, int N>
FATTN_INLINE void store_rows(const ResultRows& to, const Tile (&strip)[N], const PerRow<float>& lse,
                             const Tiling& tiling, const Work& work, int first_row, Range channels) {
  const auto place = [&](QueryRow at) FATTN_LAMBDA {
    return GlobalRow{to.out.address(to.batch, to.start + at.query, at.head, channels.begin),
                     to.out.strides[kChannelAxis], at.query < to.queries ? channels.size() : 0};
  };
  if constexpr (sizeof(T) == 2)
    store_strip<T, Aligned>(strip, place(work.row(tiling, first_row + chunk_row())));
  if (sizeof(T) == 2 && !to.lse) return;
  for_each_row([&](int row) FATTN_LAMBDA {
    const QueryRow at = work.row(tiling, first_row + lane_row(row));
    if (at.query >= to.queries) return;
    if constexpr (sizeof(T) == 4) store_floats<Aligned>(strip, row, place(at));
    if (to.lse && channels.begin == 0 && lane_column() == 0) {
      to.lse.at<float>(to.batch, to.start + at.query, at.head) = lse[row];
    }
  });
}

// `split` is read only by the split kernel.
template <class Config, int N>
FATTN_INLINE void store_result(const AttentionParams& p, const Tiling& tiling, const SplitLayout* split,
                               const Work& work, int first_row, Range channels,
                               const PerRow<Normalizer>& normalizers, Tile (&out)[N]) {
  const Sequence& s = work.sequence;
  const bool is_part = Config::kSplits && work.part_slot >= 0;
  float value_scale = Config::kDropout ? p.dropout.keep_scale : 1;
  if constexpr (sizeof(typename Config::Cached) == 1)
    value_scale *= read_descale(p.value_descale, s.index, work.kv_head);

  // Most tiles lie within a valid sequence and have no sink.
  const bool finishes = !s.valid || (!is_part && (p.sinks || s.query_length < s.query_slot.rows));
  PerRow<float> factors, lse;
  for_each_row([&](int row) FATTN_LAMBDA {
    Normalizer normalizer = normalizers[row];
    if (finishes) normalizer = finish_row(p, s, work.row(tiling, first_row + lane_row(row)), normalizer);
    factors[row] = normalizer.factor * value_scale;
    lse[row] = normalizer.lse;
  });
  scale_rows(out, factors);

  const int queries = Config::kSplits ? lesser(s.query_slot.rows, tiling.short_queries) : s.query_slot.rows;
  if (is_part) {
    store_rows<float, true>({split->out, split->lse, work.part_slot, 0, queries}, out, lse, tiling, work,
                            first_row, channels);
  } else {
    store_rows<typename Config::Output, Config::kAligned>(
        {p.out, p.lse, s.index, s.query_slot.start, queries}, out, lse, tiling, work, first_row, channels);
  }
}

// A short sequence may sit in a long slot, whose other rows no tile spans.
template <class Config>
FATTN_INLINE void store_unused_rows(const AttentionParams& p, const Tiling& tiling, const Work& work) {
  using Output = typename Config::Output;
  const Sequence& s = work.sequence;
  for (int query = tiling.short_queries + thread_index(); query < s.query_slot.rows;
       query += Config::kThreads) {
    for (int head = work.first_head; head < work.first_head + tiling.pack.value; ++head) {
      const Normalizer unused = finish_row(p, s, {query, head}, {});
      const int row = s.query_slot.start + query;
      if (p.lse) p.lse.at<float>(s.index, row, head) = unused.lse;
      for (int channel = 0; channel < p.value_dim; ++channel) {
        p.out.at<Output>(s.index, row, head, channel) = from_float<Output>(unused.factor);
      }
    }
  }
}

}  // namespace fattn
