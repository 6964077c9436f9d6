#pragma once

#include <vector>

#include "harness/number.h"

// Attention and its gradients for one head of one sequence, straight from the definition.

namespace fattn::harness {

struct Matrix {
  Matrix() = default;
  Matrix(int rows, int columns) : rows(rows), columns(columns), values(static_cast<size_t>(rows) * columns) {}

  double* operator[](int row) { return values.data() + static_cast<size_t>(row) * columns; }
  const double* operator[](int row) const { return values.data() + static_cast<size_t>(row) * columns; }

  int rows = 0, columns = 0;
  std::vector<double> values;
};

struct Head {
  Matrix q, k, v;
  Matrix addend;  // (query, key): bias and ALiBi, or -inf where the key is hidden
  Matrix kept;    // (query, key): 0 or 1 / (1 - p); no rows without dropout
  double scale = 1, softcap = 0, sink = -kInfinity;
  Matrix dout;  // no rows without backward
  std::vector<double> dlse;
};

struct HeadResult {
  Matrix out, dq, dk, dv, daddend;
  std::vector<double> lse;
  double dsink = 0;
};

// In float64. `magnitude` gets the contract's F for each result; for the LSE, the size of the largest score
// with every summand made positive.
HeadResult attend_exactly(const Head& head, HeadResult& magnitude);

// As a framework computes it in `dtype`: each operation works in float32 and rounds its result. Scores keep
// `score_bits` significant bits and never overflow.
HeadResult attend_plainly(const Head& head, fattn_dtype dtype, int score_bits);

}  // namespace fattn::harness
