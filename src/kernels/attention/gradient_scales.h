#pragma once

#include "kernels/attention/gradient_launch.h"

namespace fattn {

// Powers of two that lift the fp16 operands dO, P and dS to the top of their range, for a matrix unit that
// flushes subnormals. They come from the data, and are all 1 unless Config::kRescales.
template <class Config>
struct GradientScales {
  static constexpr int kBoost = Config::kRescales ? 14 : 0;  // P is raised by 2^kBoost
  float dout = 1;                                            // multiplies dO, and so dP and delta
  float difference = 1;                                      // multiplies dP - delta

  FATTN_INLINE static GradientRanges& ranges(const GradientParams& g, int sequence, int kv_head) {
    return g.workspace.ranges[i64{sequence} * g.backward.attention.kv_heads + kv_head];
  }

  FATTN_INLINE static GradientScales of(const GradientParams& g, int sequence, int kv_head) {
    if constexpr (!Config::kRescales) return {};
    const AttentionParams& p = g.backward.attention;
    const GradientRanges largest = ranges(g, sequence, kv_head);
    const float dout = (1 << 14) * into_unit_binade(bit_cast<float>(largest.dout), 40);
    const float product =
        bit_cast<float>(largest.dout) * bit_cast<float>(largest.value) * p.dropout.keep_scale;
    const float difference_bound = dout * (2 * p.value_dim * product + bit_cast<float>(largest.dlse));
    return {dout, into_unit_binade(difference_bound, 90)};
  }

  // What undoes them in a sum of P dO, and in a sum of dS.
  FATTN_INLINE float weight_unit() const {
    return Config::kRescales ? fast_reciprocal(dout * (1 << kBoost)) : 1;
  }
  FATTN_INLINE float score_unit() const {
    return Config::kRescales ? weight_unit() * fast_reciprocal(difference) : 1;
  }

 private:
  // The power of two, within 2^+-limit, that takes x >= 0 into [1, 2).
  FATTN_INLINE static float into_unit_binade(float x, int limit) {
    const int exponent = static_cast<int>(bit_cast<u32>(x) >> 23) - 127;
    return bit_cast<float>((127 - clamp(exponent, -limit, limit)) << 23);
  }
};

}  // namespace fattn
