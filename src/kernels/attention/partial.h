#pragma once

#include "kernels/view.h"

// Attention over part of the keys is an output and an LSE. Parts join with weights exp(part LSE - joint LSE).

namespace fattn {

// Either infinity marks an empty part: FlashAttention-2 writes +inf where we write -inf.
FATTN_INLINE bool is_empty_part(float lse) { return magnitude(lse) == infinity(); }

// The weight of a part beside the largest LSE of all the parts.
FATTN_INLINE float part_weight(float lse, float largest) {
  return is_empty_part(lse) ? 0 : fast_exp2((lse - largest) * kLog2E);
}

// What turns a weighted sum of values into the output.
struct Normalizer {
  float factor, lse;

  // The denominator is sum * exp(offset). A sum of 0 is a query that saw no key.
  FATTN_INLINE static Normalizer of(float sum, float offset) {
    if (sum == 0) return {0, -infinity()};
    return {fast_reciprocal(sum), multiply_add(fast_log2(sum), kLn2, offset)};
  }

  // A sink is one more part, whose output is 0.
  FATTN_INLINE Normalizer with_sink(float sink) const {
    const float largest = max_number(lse, sink);
    const float own = part_weight(lse, largest);
    const Normalizer joint = of(own + part_weight(sink, largest), largest);
    return {factor * own * joint.factor, joint.lse};
  }
};

// Rows are counted over three axes; `lse` may be absent.
struct MergeParams {
  View<5> out_parts;  // (part, batch, row, head, channel)
  View<4> lse_parts;
  HeadView out;
  View<3> lse;
  int parts, batch, rows, heads, value_dim;
};

}  // namespace fattn
