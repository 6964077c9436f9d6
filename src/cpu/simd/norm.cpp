#include "cpu/norm.h"

#include "cpu/simd/rows.h"
#include "cpu/simd/vector.h"

// A row is widened into the scratch memory, where it stays in the cache through every sweep. The compiler
// vectorises the loops that are not sums.

namespace fattn::cpu {
namespace {

// A vector of columns, and the single column of a row's tail.
struct VectorAt {
  int column;
  FATTN_INLINE Floats operator()(const float* row) const { return load(row + column); }
  FATTN_INLINE void set(float* row, Floats value) const { store(row + column, value); }
};
struct FloatAt {
  int column;
  FATTN_INLINE float operator()(const float* row) const { return row[column]; }
  FATTN_INLINE void set(float* row, float value) const { row[column] = value; }
};

struct Sums {
  float first, second;
};

// Calls `step(at, first, second)` over the columns, with two sums to add to.
template <class Step>
FATTN_INLINE Sums sweep(int count, const Step& step) {
  constexpr int kChains = 4;
  Floats first[kChains] = {0.0f, 0.0f, 0.0f, 0.0f}, second[kChains] = {0.0f, 0.0f, 0.0f, 0.0f};
  int i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
#pragma GCC unroll 4
    for (int c = 0; c < kChains; ++c) step(VectorAt{i + c * kLanes}, first[c], second[c]);
  }
  for (; i + kLanes <= count; i += kLanes) step(VectorAt{i}, first[0], second[0]);
  Sums sums{xsimd::reduce_add((first[0] + first[1]) + (first[2] + first[3])),
            xsimd::reduce_add((second[0] + second[1]) + (second[2] + second[3]))};
  for (; i < count; ++i) step(FloatAt{i}, sums.first, sums.second);
  return sums;
}

// Writes a + b, or a alone if b is null, and returns its sum. `to` may be `a`.
float gather(float* to, const float* a, const float* b, int count) {
  return sweep(count,
               [=](auto at, auto& sum, auto&) {
                 const auto value = b != nullptr ? at(a) + at(b) : at(a);
                 at.set(to, value);
                 sum += value;
               })
      .first;
}

void add(float* __restrict to, const float* from, int count) {
  for (int i = 0; i < count; ++i) to[i] += from[i];
}

void add_products(float* __restrict to, const float* a, const float* b, int count) {
  for (int i = 0; i < count; ++i) to[i] += a[i] * b[i];
}

void clear(float* row, int count) {
  for (int i = 0; i < count; ++i) row[i] = 0;
}

// One row of a call.
class Row {
 public:
  Row(const NormCommon& common, const NormTypes& types, int number)
      : common_(common), types_(types), number_(number), index_(common.index_of(number)) {}

  void read(float* to, const RowsView& tensor, fattn_dtype type) const {
    load_row(to, index_.in(tensor), tensor.strides[3], common_.hidden, type);
  }

  // The row as floats: where it lies if it is that already, else widened into `spare`.
  const float* floats(const RowsView& tensor, fattn_dtype type, float* spare) const {
    if (float* direct = in_place(tensor, type)) return direct;
    read(spare, tensor, type);
    return spare;
  }

  float* in_place(const RowsView& tensor, fattn_dtype type) const {
    return type == FATTN_F32 && tensor.strides[3] == sizeof(float)
               ? reinterpret_cast<float*>(index_.in(tensor))
               : nullptr;
  }

  void write(const RowsView& tensor, const float* from, fattn_dtype type) const {
    if (tensor) store_row(index_.in(tensor), tensor.strides[3], from, common_.hidden, type);
  }

  // Applies the row scale and dropout of X or X1. Both are linear, so this serves values and gradients alike.
  void scale_input(int input, float* row) const {
    const int count = common_.hidden;
    if (input == 0 && common_.row_scale) {
      float scale = 0;
      load_row(&scale, index_.in(common_.row_scale), 0, 1, types_.row_scale);
      for (int i = 0; i < count; ++i) row[i] *= scale;
    }
    if (!types_.dropout) return;
    const Dropout draws = Dropout::of(common_.dropout, 0, input).from(number_, 0);
    const float keep_scale = common_.dropout.keep_scale;
    for (int i = 0; i < count; ++i) row[i] = draws.keeps(0, i) ? row[i] * keep_scale : 0;
  }

  void write_mask(int input, const RowsView& mask) const {
    if (!mask) return;
    const Dropout draws = Dropout::of(common_.dropout, 0, input).from(number_, 0);
    char* row = index_.in(mask);
    for (int i = 0; i < common_.hidden; ++i) row[i * mask.strides[3]] = draws.keeps(0, i) ? 1 : 0;
  }

  // Replaces the row, whose sum is `total`, by its deviations from the estimate of its mean.
  RowStatistics measure(float* row, float total) const {
    const float estimate = types_.subtracts_mean ? RowStatistics::estimate(common_, total) : 0;
    const Sums sums = sweep(common_.hidden, [=](auto at, auto& sum, auto& squares) {
      const auto deviation = at(row) - estimate;
      at.set(row, deviation);
      sum += deviation;
      squares += deviation * deviation;
    });
    return RowStatistics::of(common_, types_.subtracts_mean ? sums.first : 0, sums.second);
  }

 private:
  const NormCommon& common_;
  const NormTypes& types_;
  int number_;
  RowIndex index_;
};

void add_scaled_inputs(const NormParams& p, const NormTypes& types, const Row& row, float* sum,
                       float* spare) {
  row.read(sum, p.inputs[0], types.inputs[0]);
  row.scale_input(0, sum);
  if (!p.inputs[1]) return;
  row.read(spare, p.inputs[1], types.inputs[1]);
  row.scale_input(1, spare);
  add(sum, spare, types.hidden);
}

void apply_affine(float* __restrict to, const float* deviations, RowStatistics statistics,
                  const float* weight, const float* bias, int count) {
  for (int i = 0; i < count; ++i) to[i] = statistics.normalized(deviations[i]) * weight[i] + bias[i];
}

// Turns the deviations into the normalised row, and its gradient into that of the sum.
void differentiate(float* __restrict deviations, float* __restrict g, RowStatistics statistics,
                   RowGradient gradient, int count) {
  for (int i = 0; i < count; ++i) {
    deviations[i] = statistics.normalized(deviations[i]);
    g[i] = gradient.at(g[i], deviations[i]);
  }
}

void differentiate_row(const NormBackwardParams& p, const NormTypes& types, const NormRows& rows,
                       const Row& row, float* const (&partials)[kColumnSums]) {
  const int count = types.hidden;
  float* const sum = rows.own[0];
  float* const g = rows.own[1];
  const float* douts[2] = {};
  const RowStatistics statistics =
      row.measure(sum, gather(sum, row.floats(p.sum, types.sum, sum), nullptr, count));
  clear(g, count);
  for (int k = 0; k < 2 && p.douts[k]; ++k) {
    douts[k] = row.floats(p.douts[k], types.outputs[k], rows.own[2 + k]);
    add_products(g, douts[k], rows.weights[k], count);
  }
  const Sums sums = sweep(count, [=](auto at, auto& alone, auto& with_deviations) {
    alone += at(g);
    with_deviations += at(g) * at(sum);
  });
  differentiate(sum, g, statistics,
                RowGradient::of(p.common, statistics, types.subtracts_mean ? sums.first : 0, sums.second),
                count);
  for (int k = 0; k < 2 && p.douts[k]; ++k) {
    add_products(partials[kWeightSum + k], douts[k], sum, count);
    if (partials[kBiasSum + k] != nullptr) add(partials[kBiasSum + k], douts[k], count);
  }

  float* const spare = sum;
  if (p.dresidual_out) add(g, row.floats(p.dresidual_out, types.dresidual_out, spare), count);
  row.write(p.dresidual, g, types.dresidual);
  if (p.dinputs[1]) {
    for (int i = 0; i < count; ++i) spare[i] = g[i];
    row.scale_input(1, spare);
    row.write(p.dinputs[1], spare, types.inputs[1]);
  }
  row.scale_input(0, g);
  row.write(p.dinputs[0], g, types.inputs[0]);
}

}  // namespace

template <>
void load_affine<kIsa>(const NormCommon& common, const View<1> (&biases)[2], const NormTypes& types,
                       const NormRows& rows) {
  const int count = types.hidden;
  for (int k = 0; k < 2 && common.weights[k]; ++k) {
    float* weight = rows.weights[k];
    load_row(weight, common.weights[k].data, common.weights[k].strides[0], count, types.weights[k]);
    if (types.zero_centered) {
      for (int i = 0; i < count; ++i) weight[i] += 1;
    }
    if (biases[k]) {
      load_row(rows.biases[k], biases[k].data, biases[k].strides[0], count, types.biases[k]);
    } else {
      clear(rows.biases[k], count);
    }
  }
}

template <>
void norm_rows<kIsa>(const NormParams& p, const NormTypes& types, const NormRows& rows, int begin, int end) {
  const int count = types.hidden;
  float* const sum = rows.own[0];
  float* const spare = rows.own[1];
  for (int number = begin; number < end; ++number) {
    const Row row(p.common, types, number);
    const float* inputs = sum;
    if (types.dropout || p.common.row_scale || p.inputs[1]) {
      add_scaled_inputs(p, types, row, sum, spare);
    } else {
      inputs = row.floats(p.inputs[0], types.inputs[0], sum);
    }
    const float total =
        gather(sum, inputs, p.residual ? row.floats(p.residual, types.residual, spare) : nullptr, count);
    row.write(p.residual_out, sum, types.residual_out);
    const RowStatistics statistics = row.measure(sum, total);
    for (int k = 0; k < 2; ++k) {
      row.write_mask(k, p.masks[k]);
      if (!p.outputs[k]) continue;
      float* const direct = row.in_place(p.outputs[k], types.outputs[k]);
      apply_affine(direct != nullptr ? direct : spare, sum, statistics, rows.weights[k], rows.biases[k],
                   count);
      if (direct == nullptr) row.write(p.outputs[k], spare, types.outputs[k]);
    }
  }
}

template <>
void differentiate_rows<kIsa>(const NormBackwardParams& p, const NormTypes& types, const NormRows& rows,
                              int worker) {
  float* partials[kColumnSums] = {};
  for (int sum = 0; sum < kColumnSums; ++sum) {
    if (!p.partials[sum]) continue;
    partials[sum] = &p.partials[sum].at<float>(worker);
    clear(partials[sum], types.hidden);
  }
  const auto first_row = [&](i64 of) { return static_cast<int>(of * p.common.rows / p.workers); };
  for (int number = first_row(worker); number < first_row(worker + 1); ++number) {
    differentiate_row(p, types, rows, Row(p.common, types, number), partials);
  }
}

template <>
void sum_columns<kIsa>(const SumColumnsParams& totals, float* row) {
  for (int i = 0; i < totals.count; ++i) {
    const SumColumnsParams::Sum& sum = totals.sums[i];
    clear(row, totals.hidden);
    for (int worker = 0; worker < totals.workers; ++worker)
      add(row, &sum.partials.at<float>(worker), totals.hidden);
    store_row(sum.total.data, sum.total.strides[0], row, totals.hidden, static_cast<fattn_dtype>(sum.type));
  }
}

}  // namespace fattn::cpu
