#pragma once

#include "kernels/dropout.h"

// The run-time side of a norm and its arithmetic, for the GPU kernels and the CPU device alike. Where an
// array has two entries, the second belongs to X1 or to WEIGHT1.

namespace fattn {

using RowsView = View<4>;  // three axes of rows, then the columns

struct RowIndex {
  int outer, middle, inner;

  template <int Rank>
  FATTN_INLINE char* in(const View<Rank>& tensor) const {
    return tensor.address(outer, middle, inner);
  }
};

// What both passes take.
struct NormCommon {
  int rows, hidden;
  Divisor middle, inner;  // the sizes of those axes of rows
  float inverse_hidden, epsilon;
  View<1> weights[2];
  View<3> row_scale;
  DropoutParams dropout;

  FATTN_INLINE RowIndex index_of(int row) const {
    const int above = inner.quotient(row);
    const int outer = middle.quotient(above);
    return {outer, above - outer * middle.value, row - above * inner.value};
  }
};

// The forward grid continues along y after this many workgroups: HIP counts the threads of an axis in 32
// bits.
inline constexpr int kNormGridWidth = 1 << 20;

struct NormParams {
  RowsView inputs[2];
  NormCommon common;
  RowsView residual;
  View<1> biases[2];
  RowsView outputs[2], residual_out, masks[2];
};

// The usual forward call: aligned, evenly spaced rows, and none of the rarer tensors. A call of few rows is
// mostly the latency of its parameters and addresses, which this form cuts to a fifth.
struct PlainNormParams {
  int rows, hidden;
  u32 x_stride, residual_stride;
  char *x, *residual, *weight, *bias;
  char *out, *residual_out;
  u32 out_stride, residual_out_stride;
  float inverse_hidden, epsilon;

  // The zeros are constants to the kernel. A divisor of zeros gives quotient 0, so all rows are inner ones.
  FATTN_INLINE NormParams expanded() const {
    const auto view = [](char* data, u32 stride) FATTN_LAMBDA { return RowsView{data, {0, 0, stride, 0}}; };
    NormParams p{};
    p.common = {rows, hidden, {}, {}, inverse_hidden, epsilon, {{weight, {}}, {}}, {}, {}};
    p.inputs[0] = view(x, x_stride);
    p.residual = view(residual, residual_stride);
    p.biases[0].data = bias;
    p.outputs[0] = view(out, out_stride);
    p.residual_out = view(residual_out, residual_out_stride);
    return p;
  }
};

// The gradients that are sums over all rows.
enum ColumnSum { kWeightSum, kWeight1Sum, kBiasSum, kBias1Sum, kColumnSums };

struct NormBackwardParams {
  RowsView sum;  // the rows that were normalised
  NormCommon common;
  RowsView douts[2], dresidual_out;
  RowsView dinputs[2], dresidual;

  // Each worker sums its own rows into floats of the workspace; SumColumnsParams joins them in a fixed order.
  int workers;
  View<2> partials[kColumnSums];  // (worker, column)
};

struct SumColumnsParams {
  enum Type { kF16 = 1, kBF16 = 2, kF32 = 3 };  // as fattn_dtype
  struct Sum {
    View<2> partials;
    View<1> total;
    int type;
  } sums[kColumnSums];
  int count, workers, hidden;
};

// A row's statistics, from the deviations d of its values from a first estimate of their mean. Rounding
// leaves that estimate a little off, which matters when the mean is large against the spread; mean(d)
// measures it. RMSNorm has an estimate of 0 and passes a sum of 0.
struct RowStatistics {
  float scale, shift;

  // A plain product would be fused into some subtractions and not others, so the sweeps would disagree.
  FATTN_INLINE static float estimate(const NormCommon& p, float sum) {
    return multiply_add(sum, p.inverse_hidden, 0);
  }

  FATTN_INLINE static RowStatistics of(const NormCommon& p, float sum, float sum_of_squares) {
    const float mean = sum * p.inverse_hidden;
    const float variance = sum_of_squares * p.inverse_hidden - mean * mean;
    const float scale = fast_rsqrt((variance < 0 ? 0 : variance) + p.epsilon);
    return {scale, -mean * scale};
  }

  FATTN_INLINE float normalized(float deviation) const { return deviation * scale + shift; }
};

// With g the gradient of the normalised row n, that of the row is scale * (g - mean(g) - n * mean(g * n)).
struct RowGradient {
  float scale, mean, along;

  // RMSNorm passes a sum of 0 here too.
  FATTN_INLINE static RowGradient of(const NormCommon& p, const RowStatistics& statistics, float sum,
                                     float sum_with_deviations) {
    const float sum_with_normalized = sum_with_deviations * statistics.scale + sum * statistics.shift;
    return {statistics.scale, sum * p.inverse_hidden, sum_with_normalized * p.inverse_hidden};
  }

  FATTN_INLINE float at(float g, float normalized) const { return (g - mean - normalized * along) * scale; }
};

}  // namespace fattn
