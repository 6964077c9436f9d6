#pragma once

#include <array>

#include "fattn.h"

namespace fattn {

inline constexpr fattn_dtype kNoTensor{};

// What a norm plan fixes. A tensor that it lacks has type kNoTensor.
struct NormTypes {
  int hidden;
  bool subtracts_mean, zero_centered, dropout;
  std::array<fattn_dtype, 2> inputs, weights, biases, outputs;
  std::array<bool, 2> masks;
  fattn_dtype residual, residual_out, row_scale;

  // Of the backward pass.
  fattn_dtype sum, dresidual, dresidual_out;
};

}  // namespace fattn
