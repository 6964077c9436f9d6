#include "harness/norm_oracle.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/roles.h"

namespace fattn::harness {
namespace {

// Exact results with the magnitudes of their terms. Those of a tensor that the call lacks are dropped.
class Results {
 public:
  explicit Results(Operands& operands) : operands_(operands) {}

  void add(fattn_role role, int64_t number, double exact, double magnitude) {
    if (!operands_.has(role)) return;
    Term& term = terms_.try_emplace(role, operands_[role].size()).first->second.at(number);
    term.exact += exact;
    term.magnitude += magnitude;
  }

  Verdict judge() {
    Verdict verdict;
    for (const auto& [role, terms] : terms_) {
      Tensor& tensor = operands_[role];
      Expectation expected(tensor, tensor.dtype());
      for (int64_t number = 0; number < tensor.size(); ++number) {
        const auto [exact, magnitude] = terms[number];
        expected.within(tensor.index_of(number), exact, rounding_limit(tensor.dtype(), exact, magnitude));
      }
      verdict.add(expected.judge(name_of(role)));
    }
    return verdict;
  }

 private:
  struct Term {
    double exact = 0, magnitude = 0;
  };
  Operands& operands_;
  std::map<fattn_role, std::vector<Term>> terms_;
};

}  // namespace

NormOracle::NormOracle(const NormCase& c, const Operands& forward, const Operands& backward) : case_(c) {
  for (const int64_t size : c.rows) rows_ *= size;
  for (const fattn_role role : {FATTN_X, FATTN_X1, FATTN_RESIDUAL, FATTN_ROW_SCALE, FATTN_WEIGHT,
                                FATTN_WEIGHT1, FATTN_BIAS, FATTN_BIAS1}) {
    values_[role] = forward.values(role);
  }
  for (const fattn_role role : {FATTN_DOUT, FATTN_DOUT1, FATTN_DRESIDUAL_OUT})
    values_[role] = backward.values(role);
}

double NormOracle::at(fattn_role role, int64_t number) const {
  const std::vector<double>& values = values_.at(role);
  return values.empty() ? 0 : values[number];
}

double NormOracle::weight(int output, int column) const {
  return at(output == 0 ? FATTN_WEIGHT : FATTN_WEIGHT1, column) + (case_.zero_centered ? 1 : 0);
}

double NormOracle::input_factor(int input, int64_t number) const {
  const double scale =
      input == 0 && case_.row_scale != kAbsent ? at(FATTN_ROW_SCALE, number / case_.hidden) : 1;
  if (case_.dropout == 0) return scale;
  return scale * at(input == 0 ? FATTN_DROPOUT_MASK : FATTN_DROPOUT_MASK1, number) / (1.0 - case_.dropout);
}

NormOracle::Normalized NormOracle::normalize(const double* row) const {
  std::vector<double> values(row, row + case_.hidden);
  const double mean = case_.rms ? 0 : std::accumulate(values.begin(), values.end(), 0.0) / case_.hidden;
  for (double& value : values) value -= mean;
  const double variance =
      std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / case_.hidden;
  const double scale = 1 / std::sqrt(variance + case_.epsilon);
  for (double& value : values) value *= scale;
  return {values, scale};
}

Verdict NormOracle::judge_forward(Operands& forward) {
  Results results(forward);
  for (const fattn_role mask : {FATTN_DROPOUT_MASK, FATTN_DROPOUT_MASK1}) {
    values_[mask] = forward.values(mask);
    for (int64_t n = 0; n < std::ssize(values_[mask]); ++n) results.add(mask, n, at(mask, n) == 0 ? 0 : 1, 0);
  }
  const bool sum_is_exact =
      case_.residual == kAbsent && case_.row_scale == kAbsent && !case_.parallel && case_.dropout == 0;
  std::vector<double> sum(case_.hidden);
  for (int64_t first = 0; first < rows_ * case_.hidden; first += case_.hidden) {
    double rounded = 0;  // the size of what f32 rounds while it adds the inputs
    for (int i = 0; i < case_.hidden; ++i) {
      const int64_t n = first + i;
      const double x = at(FATTN_X, n) * input_factor(0, n), x1 = at(FATTN_X1, n) * input_factor(1, n);
      const double magnitude =
          sum_is_exact ? 0 : std::abs(x) + std::abs(x1) + std::abs(at(FATTN_RESIDUAL, n));
      sum[i] = x + x1 + at(FATTN_RESIDUAL, n);
      results.add(FATTN_RESIDUAL_OUT, n, sum[i], magnitude);
      rounded = std::max(rounded, magnitude);
    }
    const Normalized row = normalize(sum.data());
    for (int i = 0; i < case_.hidden; ++i) {
      const double size = std::abs(row.values[i]) + 1 + rounded * row.scale;
      for (const int k : {0, 1}) {
        const double bias = at(k == 0 ? FATTN_BIAS : FATTN_BIAS1, i);
        results.add(k == 0 ? FATTN_OUT : FATTN_OUT1, first + i, row.values[i] * weight(k, i) + bias,
                    size * std::abs(weight(k, i)) + std::abs(bias));
      }
    }
  }
  values_[FATTN_RESIDUAL_OUT] =
      forward.has(FATTN_RESIDUAL_OUT) ? forward.values(FATTN_RESIDUAL_OUT) : values_[FATTN_X];
  return results.judge();
}

Verdict NormOracle::judge_backward(Operands& backward) {
  Results results(backward);
  for (const fattn_role role : {FATTN_DWEIGHT, FATTN_DWEIGHT1, FATTN_DBIAS, FATTN_DBIAS1})
    results.add(role, 0, 0, 0);
  std::vector<double> g(case_.hidden);
  for (int64_t first = 0; first < rows_ * case_.hidden; first += case_.hidden) {
    const Normalized row = normalize(&values_[FATTN_RESIDUAL_OUT][first]);
    double mean = 0, along = 0, largest = 0;
    for (int i = 0; i < case_.hidden; ++i) {
      g[i] = 0;
      for (const int k : {0, 1}) {
        const double dout = at(k == 0 ? FATTN_DOUT : FATTN_DOUT1, first + i);
        results.add(k == 0 ? FATTN_DWEIGHT : FATTN_DWEIGHT1, i, dout * row.values[i],
                    std::abs(dout) * (std::abs(row.values[i]) + 1));
        results.add(k == 0 ? FATTN_DBIAS : FATTN_DBIAS1, i, dout, std::abs(dout));
        g[i] += dout * weight(k, i);
        largest = std::max(largest, std::abs(dout * weight(k, i)));
      }
      mean += case_.rms ? 0 : g[i] / case_.hidden;
      along += g[i] * row.values[i] / case_.hidden;
    }
    for (int i = 0; i < case_.hidden; ++i) {
      const int64_t n = first + i;
      const double exact = (g[i] - mean - row.values[i] * along) * row.scale + at(FATTN_DRESIDUAL_OUT, n);
      const double magnitude =
          largest * row.scale * (1 + std::abs(row.values[i])) + std::abs(at(FATTN_DRESIDUAL_OUT, n));
      results.add(FATTN_DRESIDUAL, n, exact, magnitude);
      for (const int k : {0, 1}) {
        results.add(k == 0 ? FATTN_DX : FATTN_DX1, n, exact * input_factor(k, n),
                    magnitude * std::abs(input_factor(k, n)));
      }
    }
  }
  return results.judge();
}

}  // namespace fattn::harness
