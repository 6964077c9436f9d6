#pragma once

// One head of attention in float64, for kernels that are not libfattn's and so cannot use its harness.

#include <span>
#include <vector>

#include "isa/types.h"

namespace fattn::sim {

struct Matrix {
  u32 rows, columns;
  std::vector<double> values = std::vector<double>(size_t{rows} * columns);

  double& operator()(u32 row, u32 column) { return values[size_t{row} * columns + column]; }
  double operator()(u32 row, u32 column) const { return values[size_t{row} * columns + column]; }
};

// Standard normal values.
void fill_bf16(std::span<u16> tensor);
Matrix read_bf16(std::span<const u16> from, u32 rows, u32 columns, u32 stride);

// The largest difference over the largest expected magnitude; NaN if any value is.
double relative_error(const Matrix& found, const Matrix& expected);

struct Reference {
  struct Gradients {
    Matrix dq, dk, dv;
  };

  Reference(Matrix queries, Matrix keys, Matrix values, bool causal);
  Gradients gradients(const Matrix& d_out) const;

  Matrix q, k, v;
  double scale;
  Matrix probabilities, lse, out;
};

}  // namespace fattn::sim
