#pragma once

#include "harness/case.h"
#include "harness/operands.h"

namespace fattn::harness {

// One norm, as data. A tensor of type kAbsent is left out; a required one then has type `dtype`.
struct NormCase {
  fattn_dtype dtype = FATTN_BF16;
  int hidden = 384;
  std::vector<int64_t> rows{11};
  bool rms = false;
  float epsilon = 1e-5F;
  bool zero_centered = false;
  fattn_dtype weight = kAbsent, bias = kAbsent, out = kAbsent;
  fattn_dtype residual = kAbsent, residual_out = kAbsent, row_scale = kAbsent;
  bool parallel = false;  // X1, WEIGHT1, and BIAS1 if there is a bias
  float dropout = 0;
  bool host_rng = false;

  bool backward = true;
  fattn_dtype weight_gradients = kAbsent;

  bool in_place = false;  // OUT is X, RESIDUAL_OUT is RESIDUAL, and DX is DOUT
  Layout layout;          // of every tensor of rows
  bool aligned = true;
  int candidate = -1;
  double mean = 0, spread = 1;  // of X
  int seed = 0;
};

struct NormProblem {
  explicit NormProblem(NormCase c);

  Desc descriptor() const;

  // Runs the passes and holds them to the oracle. On an AMD GPU, a kernel with scratch memory is a fault.
  Verdict check(fattn_device* device);

  NormCase spec;
  Operands forward, backward;
};

}  // namespace fattn::harness
