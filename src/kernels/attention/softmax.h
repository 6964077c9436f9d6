#pragma once

#include "kernels/attention/partial.h"
#include "kernels/tile.h"

namespace fattn {

// The running softmax of one tile of rows. A weight is exp2(score * gain + shift), one FMA and one
// exponential. The shift follows the largest score only once that has grown by kLag, so most blocks rescale
// nothing and need no exchange between lanes. Scores times `unit`, which is positive, are in natural-log
// units.
template <class Element>
class Softmax {
 public:
  FATTN_INLINE void reset(float unit) {
    for_each_row([&](int row) FATTN_LAMBDA {
      largest_[row] = -infinity();
      gain_[row] = unit * kLog2E;
      shift_[row] = sum_[row] = 0;
    });
  }

  // If shifts move that have been used, calls rescale(): what has been summed with the old weights must be
  // multiplied by `factors`.
  template <int N, class Rescale>
  FATTN_INLINE void follow(const Tile (&scores)[N], float unit, PerRow<float>& factors, Rescale rescale) {
    PerRow<float> largest = largest_;
    for_each_element(scores,
                     [&](float x, int row, int) FATTN_LAMBDA { largest[row] = max_number(largest[row], x); });
    bool outgrown = false;
    for_each_row([&](int row)
                     FATTN_LAMBDA { outgrown |= (largest[row] - largest_[row]) * gain_[row] > kLag; });
    if (__builtin_expect(!any_lane(outgrown), 1)) return;

    bool used = false;
    for_each_row([&](int row) FATTN_LAMBDA {
      const float before = largest_[row], excess_before = excess(row);
      largest_[row] = across_row(largest[row], Max{});
      const float anchor = largest_[row] == -infinity() ? 0 : largest_[row];
      gain_[row] = min_number(unit * kLog2E, fast_reciprocal(magnitude(anchor) * (1 / kLargestShift)));
      shift_[row] = multiply_add(-anchor, gain_[row], kBoost);
      const float exponent = multiply_add(before - anchor, gain_[row], excess(row) - excess_before);
      factors[row] = before == -infinity() ? 0 : fast_exp2(exponent);
      sum_[row] *= factors[row];
      used |= before != -infinity();
    });
    if (any_lane(used)) rescale();
  }

  template <int N>
  FATTN_INLINE void exponentiate(Tile (&scores)[N]) {
    map_elements(scores, [&](float x, int row, int) FATTN_LAMBDA {
      const float weight = fast_exp2(multiply_add(x, gain_[row], shift_[row]));
      sum_[row] += weight;
      return weight;
    });
  }

  FATTN_INLINE PerRow<Normalizer> normalizers(float unit) const {
    PerRow<Normalizer> all;
    for_each_row([&](int row) FATTN_LAMBDA {
      all[row] = Normalizer::of(across_row(sum_[row], Add{}),
                                multiply_add(excess(row), -kLn2, largest_[row] * unit));
    });
    return all;
  }

 private:
  // fp16 weights are raised by 2^kBoost, since gfx90a flushes subnormals; 2^(kBoost + kLag + 0.5) is still
  // finite.
  static constexpr float kBoost = kSame<Element, Half> ? 11 : 0;
  static constexpr float kLag = kSame<Element, Half> ? 4 : 8;

  // Past this, rounding the shift could overflow a weight, so the gain drops. Scores that large are
  // themselves uncertain by more than the change.
  static constexpr float kLargestShift = 1 << 22;

  // The exponent of the largest score: kBoost and the rounding of the shift.
  FATTN_INLINE float excess(int row) const { return multiply_add(largest_[row], gain_[row], shift_[row]); }

  PerRow<float> largest_, gain_, shift_;
  PerRow<float> sum_;  // of this lane's weights
};

}  // namespace fattn
