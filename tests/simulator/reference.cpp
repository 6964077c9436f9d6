#include "simulator/reference.h"

#include <bit>
#include <cmath>
#include <random>

namespace fattn::sim {
namespace {

Matrix transposed(const Matrix& a) {
  Matrix result{a.columns, a.rows};
  for (u32 i = 0; i < a.rows; ++i) {
    for (u32 j = 0; j < a.columns; ++j) result(j, i) = a(i, j);
  }
  return result;
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix result{a.rows, b.columns};
  for (u32 i = 0; i < a.rows; ++i) {
    for (u32 k = 0; k < a.columns; ++k) {
      for (u32 j = 0; j < b.columns; ++j) result(i, j) += a(i, k) * b(k, j);
    }
  }
  return result;
}

}  // namespace

void fill_bf16(std::span<u16> tensor) {
  static std::mt19937 random;
  std::normal_distribution<float> normal;
  for (u16& value : tensor) value = std::bit_cast<u32>(normal(random)) >> 16;
}

Matrix read_bf16(std::span<const u16> from, u32 rows, u32 columns, u32 stride) {
  Matrix result{rows, columns};
  for (u32 i = 0; i < rows; ++i) {
    for (u32 j = 0; j < columns; ++j)
      result(i, j) = std::bit_cast<float>(u32{from[size_t{i} * stride + j]} << 16);
  }
  return result;
}

double relative_error(const Matrix& found, const Matrix& expected) {
  double error = 0;
  double magnitude = 0;
  for (size_t i = 0; i < expected.values.size(); ++i) {
    if (std::isnan(found.values[i])) return NAN;
    error = std::fmax(error, std::fabs(found.values[i] - expected.values[i]));
    magnitude = std::fmax(magnitude, std::fabs(expected.values[i]));
  }
  return error / magnitude;
}

Reference::Reference(Matrix queries, Matrix keys, Matrix values, bool causal)
    : q(std::move(queries)),
      k(std::move(keys)),
      v(std::move(values)),
      scale(1 / std::sqrt(q.columns)),
      probabilities(q * transposed(k)),
      lse{q.rows, 1},
      out{} {
  for (u32 i = 0; i < q.rows; ++i) {
    double sum = 0;
    for (u32 j = 0; j < k.rows; ++j)
      sum += probabilities(i, j) = causal && j > i ? 0 : std::exp(scale * probabilities(i, j));
    for (u32 j = 0; j < k.rows; ++j) probabilities(i, j) /= sum;
    lse(i, 0) = std::log(sum);
  }
  out = probabilities * v;
}

Reference::Gradients Reference::gradients(const Matrix& d_out) const {
  Matrix d_scores = d_out * transposed(v);
  for (u32 i = 0; i < q.rows; ++i) {
    double delta = 0;
    for (u32 d = 0; d < v.columns; ++d) delta += d_out(i, d) * out(i, d);
    for (u32 j = 0; j < k.rows; ++j) d_scores(i, j) = scale * probabilities(i, j) * (d_scores(i, j) - delta);
  }
  return {d_scores * k, transposed(d_scores) * q, transposed(probabilities) * d_out};
}

}  // namespace fattn::sim
