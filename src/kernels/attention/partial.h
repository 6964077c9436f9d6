#pragma once

#include "kernels/view.h"

// Attention over part of the keys is an output and an LSE. Parts join with weights exp(part LSE - joint LSE).

namespace fattn {

// Either infinity marks an empty part: FlashAttention-2 writes +inf where we write -inf.
FATTN_INLINE bool is_empty_part(float lse) { return magnitude(lse) == infinity(); }

// The weight of a part beside the largest LSE of all the parts.
FATTN_INLINE float part_weight(float lse, float largest) {
  return is_empty_part(lse) ? 0 : fast_exp(lse - largest);
}

// What turns a weighted sum of values into the output.
struct Normalizer {
  float factor, lse;

  // The denominator is sum * exp(offset). A sum of 0 is a query that saw no key.
  FATTN_INLINE static Normalizer of(float sum, float offset) {
    if (sum == 0) return {0, -infinity()};
    return {fast_reciprocal(sum), fast_log(sum) + offset};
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

struct MergeLaunch {
  MergeParams params;
  int count;      // of heads, over all rows
  int per_sweep;  // of the whole grid
};

// One head of one row.
struct MergePlace {
  int batch, row, head;

  FATTN_INLINE static MergePlace of(const MergeParams& p, u32 index) {
    const u32 token = index / p.heads;
    return {static_cast<int>(token / p.rows), static_cast<int>(token % p.rows),
            static_cast<int>(index % p.heads)};
  }
  FATTN_INLINE float lse_of(const MergeParams& p, int part) const {
    return p.lse_parts.at<float>(part, batch, row, head);
  }
};

FATTN_INLINE float largest_lse(const MergeParams& p, const MergePlace& at) {
  float largest = -infinity();
  for (int part = 0; part < p.parts; ++part) {
    const float lse = at.lse_of(p, part);
    largest = is_empty_part(lse) ? largest : max_number(largest, lse);
  }
  return largest;
}

}  // namespace fattn
