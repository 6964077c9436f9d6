#pragma once

#include "kernels/arch/number.h"
#include "kernels/attention/mask.h"

// From q.k to the score that softmax sees: scale, softcap, then an addend that does not depend on q.k.

namespace fattn {

inline constexpr float kHidingBias = -1e6f;

// Keeps its relative accuracy near 0, where a large cap would magnify an absolute error.
FATTN_INLINE float accurate_tanh(float x) {
  const float square = x * x;
  const float series = x * multiply_add(square, multiply_add(square, 2.0f / 15, -1.0f / 3), 1);
  const float closed = multiply_add(fast_reciprocal(fast_exp2(x * (2 * kLog2E)) + 1), -2, 1);
  return square < 0.02f ? series : closed;
}

FATTN_INLINE float read_descale(const View<2>& descale, int sequence, int kv_head) {
  return descale ? descale.read<float>(sequence, kv_head) : 1.0f;
}

// The query stands `distance - nearer` after the key. A run of keys shares the conversion of `distance`.
FATTN_INLINE float alibi_addend(float slope, int distance, int nearer) {
  return -slope * magnitude(static_cast<float>(distance) - static_cast<float>(nearer));
}

template <class Bias>
FATTN_INLINE float bias_addend(Bias bias) {
  const float value = to_float(bias);
  return value <= kHidingBias ? -infinity() : value;
}

// The addend of one query and head, key by key. Each part is asked for only if its tensor is present, and
// only for a query and a key of the sequence.
struct QueryAddend {
  const char* bias;
  const char* mask;
  int segment;
  int position;
  float slope;

  FATTN_INLINE static QueryAddend of(const AttentionParams& p, const Sequence& s, int head, int query) {
    return {p.bias.address(s.index, head, query), p.mask.address(s.index, head, query),
            p.query_segments ? p.query_segments.at<int>(s.index, s.query_slot.start + query) : 0,
            query_position(p.shape, s, query), p.alibi_slopes ? p.alibi_slopes.at<float>(s.index, head) : 0};
  }

  FATTN_INLINE float alibi(int key, int ahead = 0) const {
    return alibi_addend(slope, position - key, ahead);
  }

  // `dense` promises that neighbouring keys are neighbours in memory, so that offsets can be constants.
  template <class Bias>
  FATTN_INLINE float read_bias(const AttentionParams& p, i64 key, bool dense = false) const {
    return bias_addend(
        *reinterpret_cast<const Bias*>(bias + (dense ? sizeof(Bias) : p.bias.strides[3]) * key));
  }

  FATTN_INLINE bool mask_shows(const AttentionParams& p, i64 key, bool dense = false) const {
    return mask[(dense ? 1 : p.mask.strides[3]) * key] != 0;
  }

  FATTN_INLINE bool segment_shows(const AttentionParams& p, const Sequence& s, i64 key,
                                  bool dense = false) const {
    const char* first = p.key_segments.address(s.index, s.segment_start);
    return *reinterpret_cast<const int*>(first + (dense ? 4 : p.key_segments.strides[1]) * key) == segment;
  }
};

// A hidden key stays hidden even if its product is NaN.
FATTN_INLINE float add_to_score(float score, float addend) {
  return addend == -infinity() ? addend : score + addend;
}

}  // namespace fattn
