#include "plan/norm_tensors.h"

#include "plan/dropout.h"
#include "plan/streaming.h"

namespace fattn {
namespace {

static_assert(SumColumnsParams::kF16 == int{FATTN_F16} && SumColumnsParams::kBF16 == int{FATTN_BF16} &&
              SumColumnsParams::kF32 == int{FATTN_F32});

// Indexed by ColumnSum.
constexpr std::array<fattn_role, kColumnSums> kSummed{FATTN_WEIGHT, FATTN_WEIGHT1, FATTN_BIAS, FATTN_BIAS1};
constexpr std::array<fattn_role, kColumnSums> kTotals{FATTN_DWEIGHT, FATTN_DWEIGHT1, FATTN_DBIAS,
                                                      FATTN_DBIAS1};

void require_partner(const Descriptor& d, fattn_role role, fattn_role partner) {
  require(!d.has(role) || d.has(partner), "{} is declared, which needs {} declared too", role_name(role),
          role_name(partner));
}

Signature forward_signature(const Descriptor& d) {
  require_partner(d, FATTN_BIAS1, FATTN_WEIGHT1);
  require_partner(d, FATTN_OUT1, FATTN_WEIGHT1);
  require_partner(d, FATTN_DROPOUT_MASK1, FATTN_X1);
  const std::vector<fattn_dtype> any = floating_types(d.dtype);
  std::vector<RoleRule> rules{{FATTN_X, true, {d.dtype}},
                              {FATTN_WEIGHT, true, any},
                              {FATTN_OUT, true, any},
                              {FATTN_BIAS, false, any},
                              {FATTN_RESIDUAL, false, any},
                              {FATTN_RESIDUAL_OUT, false, any},
                              {FATTN_ROW_SCALE, false, any},
                              {FATTN_X1, false, {d.dtype}},
                              {FATTN_WEIGHT1, false, {d.dtype_of(FATTN_WEIGHT)}},
                              {FATTN_BIAS1, false, any},
                              {FATTN_OUT1, d.has(FATTN_WEIGHT1), {d.dtype_of(FATTN_OUT)}},
                              {FATTN_DROPOUT_MASK, false, {FATTN_BOOL}},
                              {FATTN_DROPOUT_MASK1, false, {FATTN_BOOL}}};
  add_dropout_rules(d, rules);
  return {d, rules};
}

Signature backward_signature(const Descriptor& d) {
  const bool sum_is_x =
      d.dropout == 0 && !d.has(FATTN_RESIDUAL) && !d.has(FATTN_X1) && !d.has(FATTN_ROW_SCALE);
  require(
      sum_is_x || d.has(FATTN_RESIDUAL_OUT),
      "the backward pass of a norm with a residual, a second input, a row scale or dropout reads their sum; "
      "declare FATTN_RESIDUAL_OUT");
  require_partner(d, FATTN_DRESIDUAL, FATTN_RESIDUAL);
  require_partner(d, FATTN_DRESIDUAL_OUT, FATTN_RESIDUAL_OUT);
  require_partner(d, FATTN_DX1, FATTN_X1);
  require_partner(d, FATTN_DOUT1, FATTN_WEIGHT1);
  const auto as_declared = [&](fattn_role role, bool required) {
    return RoleRule{role, required, {d.dtype_of(role)}};
  };
  std::vector<RoleRule> rules{as_declared(d.has(FATTN_RESIDUAL_OUT) ? FATTN_RESIDUAL_OUT : FATTN_X, true),
                              as_declared(FATTN_WEIGHT, true),
                              as_declared(FATTN_WEIGHT1, false),
                              as_declared(FATTN_ROW_SCALE, false),
                              {FATTN_DOUT, true, {d.dtype_of(FATTN_OUT)}},
                              {FATTN_DOUT1, d.has(FATTN_WEIGHT1), {d.dtype_of(FATTN_OUT)}},
                              {FATTN_DRESIDUAL_OUT, false, {d.dtype_of(FATTN_RESIDUAL_OUT)}},
                              {FATTN_DX, true, {d.dtype}},
                              {FATTN_DX1, d.has(FATTN_X1), {d.dtype}},
                              {FATTN_DRESIDUAL, false, {d.dtype_of(FATTN_RESIDUAL)}}};
  for (int sum = 0; sum < kColumnSums; ++sum) {
    const fattn_role summed = kSummed.at(sum);
    if (sum != kWeightSum) require_partner(d, kTotals.at(sum), summed);
    rules.push_back(
        {kTotals.at(sum), sum == kWeightSum || d.has(summed), floating_types(d.dtype_of(summed))});
  }
  add_dropout_rules(d, rules);
  return {d, rules};
}

// The shape that all tensors of rows share in one call, taken from the first of them.
class Shape {
 public:
  Shape(const Tensors& tensors, fattn_role first, int hidden)
      : tensors_(tensors), columns_{"hidden_size", hidden} {
    const fattn_tensor& tensor = tensors[first];
    require(tensor.rank >= 2 && tensor.rank <= 4,
            "{} has rank {}; expected one to three axes of rows, then hidden_size", role_name(first),
            tensor.rank);
    double rows = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t given = tensor.rank - 4 + axis;
      rows_.at(axis) = Axis{"rows", given < 0 ? 1 : tensor.shape[given]}.unless(given < 0);
      rows *= static_cast<double>(rows_.at(axis).size);
    }
    require(rows <= kMaxTokens, "{} has {} rows in all; the most is {}", role_name(first), rows, kMaxTokens);
    count_ = static_cast<int>(rows);
  }

  RowsView read(fattn_role role) const {
    return tensors_.view(role, {rows_[0], rows_[1], rows_[2], columns_});
  }
  RowsView written(fattn_role role) const {
    return tensors_.output(role, {rows_[0], rows_[1], rows_[2], columns_});
  }
  View<1> read_columns(fattn_role role) const { return tensors_.view(role, {columns_}); }
  View<1> written_columns(fattn_role role) const { return tensors_.output(role, {columns_}); }

  NormCommon common(float epsilon, float dropout) const {
    const auto divisor = [](const Axis& axis) {
      return Divisor::of(static_cast<int>(std::max<int64_t>(axis.size, 1)));
    };
    return {.rows = count_,
            .hidden = static_cast<int>(columns_.size),
            .middle = divisor(rows_[1]),
            .inner = divisor(rows_[2]),
            .inverse_hidden = 1 / static_cast<float>(columns_.size),
            .epsilon = epsilon,
            .weights = {read_columns(FATTN_WEIGHT), read_columns(FATTN_WEIGHT1)},
            .row_scale = tensors_.view(FATTN_ROW_SCALE, {rows_[0], rows_[1], rows_[2]}),
            .dropout = dropout_params(dropout, tensors_)};
  }

 private:
  const Tensors& tensors_;
  std::array<Axis, 3> rows_{};
  Axis columns_;
  int count_;
};

}  // namespace

NormTensors::NormTensors(const NormOptions& options, const Descriptor& descriptor)
    : forward_(forward_signature(descriptor)),
      backward_(descriptor.backward ? backward_signature(descriptor) : Signature()),
      epsilon_(options.epsilon),
      dropout_(descriptor.dropout),
      aligned_(descriptor.aligned) {
  refuse_other_roles(descriptor, "a norm", forward_, backward_);
  const auto pair = [&](fattn_role first, fattn_role second) {
    return std::array{forward_.dtype(first), forward_.dtype(second)};
  };
  types_ = {.hidden = static_cast<int>(options.hidden_size),
            .subtracts_mean = options.subtracts_mean,
            .zero_centered = options.zero_centered,
            .dropout = dropout_ > 0,
            .inputs = pair(FATTN_X, FATTN_X1),
            .weights = pair(FATTN_WEIGHT, FATTN_WEIGHT1),
            .biases = pair(FATTN_BIAS, FATTN_BIAS1),
            .outputs = pair(FATTN_OUT, FATTN_OUT1),
            .masks = {forward_.has(FATTN_DROPOUT_MASK), forward_.has(FATTN_DROPOUT_MASK1)},
            .residual = forward_.dtype(FATTN_RESIDUAL),
            .residual_out = forward_.dtype(FATTN_RESIDUAL_OUT),
            .row_scale = forward_.dtype(FATTN_ROW_SCALE),
            .sum = descriptor.dtype_of(FATTN_RESIDUAL_OUT),
            .dresidual = backward_.dtype(FATTN_DRESIDUAL),
            .dresidual_out = backward_.dtype(FATTN_DRESIDUAL_OUT)};
  for (const fattn_role role : {FATTN_X, FATTN_OUT, FATTN_RESIDUAL, FATTN_RESIDUAL_OUT}) {
    if (forward_.has(role) && types_.hidden * dtype_size(forward_.dtype(role)) % 16 != 0) aligned_ = false;
  }
}

NormParams NormTensors::read_forward(std::span<const fattn_tensor> given) const {
  const Tensors tensors(forward_, given);
  const Shape shape(tensors, FATTN_X, types_.hidden);
  const NormParams params{.inputs = {shape.read(FATTN_X), shape.read(FATTN_X1)},
                          .common = shape.common(epsilon_, dropout_),
                          .residual = shape.read(FATTN_RESIDUAL),
                          .biases = {shape.read_columns(FATTN_BIAS), shape.read_columns(FATTN_BIAS1)},
                          .outputs = {shape.written(FATTN_OUT), shape.written(FATTN_OUT1)},
                          .residual_out = shape.written(FATTN_RESIDUAL_OUT),
                          .masks = {shape.written(FATTN_DROPOUT_MASK), shape.written(FATTN_DROPOUT_MASK1)}};
  if (aligned_) {
    tensors.require_aligned({FATTN_X, FATTN_X1, FATTN_RESIDUAL, FATTN_WEIGHT, FATTN_WEIGHT1, FATTN_BIAS,
                             FATTN_BIAS1, FATTN_OUT, FATTN_OUT1, FATTN_RESIDUAL_OUT});
  }
  return params;
}

NormBackwardParams NormTensors::read_backward(std::span<const fattn_tensor> given,
                                              SumColumnsParams& totals) const {
  const Tensors tensors(backward_, given);
  const fattn_role sum = tensors.has(FATTN_X) ? FATTN_X : FATTN_RESIDUAL_OUT;
  const Shape shape(tensors, sum, types_.hidden);
  const NormBackwardParams params{.sum = shape.read(sum),
                                  .common = shape.common(epsilon_, dropout_),
                                  .douts = {shape.read(FATTN_DOUT), shape.read(FATTN_DOUT1)},
                                  .dresidual_out = shape.read(FATTN_DRESIDUAL_OUT),
                                  .dinputs = {shape.written(FATTN_DX), shape.written(FATTN_DX1)},
                                  .dresidual = shape.written(FATTN_DRESIDUAL)};
  for (int i = 0; i < kColumnSums; ++i) {
    totals.sums[i] = {{}, shape.written_columns(kTotals.at(i)), backward_.dtype(kTotals.at(i))};
  }
  if (aligned_) {
    tensors.require_aligned({sum, FATTN_WEIGHT, FATTN_WEIGHT1, FATTN_DOUT, FATTN_DOUT1, FATTN_DRESIDUAL_OUT,
                             FATTN_DX, FATTN_DX1, FATTN_DRESIDUAL});
  }
  return params;
}

}  // namespace fattn
