#pragma once

#include "kernels/attention/gradient_scales.h"
#include "kernels/attention/sweep.h"
#include "kernels/tile.h"

namespace fattn {

// One head of one sequence in dQ, dK or dV. The slot's rows from `length` on get 0, and a bad sequence NaN.
struct GradientRows {
  const HeadView& view;
  const Sequence& sequence;
  Slot slot;
  int length, head, channels;

  // The strip's columns are the channels from `first_channel` on.
  template <class Config, int N>
  FATTN_INLINE void store(Tile (&strip)[N], float factor, int first_row, int first_channel) const {
    const float unused = sequence.valid ? 0 : not_a_number();
    map_elements(strip, [&](float x, int row, int) FATTN_LAMBDA {
      return first_row + lane_row(row) < length ? x * factor : unused;
    });
    const int row = first_row + chunk_row();
    store_strip<typename Config::Element, Config::kAligned>(
        strip, {view.address(sequence.index, slot.start + row, head, first_channel),
                view.strides[kChannelAxis], row < slot.rows ? channels - first_channel : 0});
  }
};

FATTN_INLINE GradientRows query_gradient(const BackwardParams& b, const Sequence& s, int head) {
  return {b.dq, s, s.query_slot, s.query_length, head, b.attention.head_dim};
}

// Writes a tile of dK or dQ, or with `Values`, of dV.
template <bool Values, class Config, int N>
FATTN_INLINE void store_gradient(const Sweep<Config>& sweep, int first_row, Tile (&sums)[N]) {
  const GradientParams& g = afresh(sweep.g);
  const BackwardParams& b = g.backward;
  const AttentionParams& p = b.attention;
  const Sequence& s = sweep.sequence;
  const auto scales = GradientScales<Config>::of(g, s.index, sweep.kv_head());
  const GradientRows rows =
      Config::kKeyRows ? GradientRows{Values ? b.dv : b.dk, s,          read_slot(p.keys, s.index),
                                      s.key_length,         sweep.head, Values ? p.value_dim : p.head_dim}
                       : query_gradient(b, s, sweep.head);
  const float factor = Values ? p.dropout.keep_scale * scales.weight_unit() : p.scale * scales.score_unit();
  rows.store<Config>(sums, factor, first_row, sweep.part() * N * kTileColumns);
}

}  // namespace fattn
