#pragma once

#include "harness/norm_problem.h"

namespace fattn::harness {

// The norms in float64. It copies the inputs when it is made, since a call may overwrite them.
class NormOracle {
 public:
  NormOracle(const NormCase& c, const Operands& forward, const Operands& backward);

  // Takes the dropout masks, and the sum that the backward pass reads, from what the call wrote.
  Verdict judge_forward(Operands& forward);
  Verdict judge_backward(Operands& backward);

 private:
  struct Normalized {
    std::vector<double> values;
    double scale;
  };

  double at(fattn_role role, int64_t number) const;  // 0 if there is no such tensor
  double weight(int output, int column) const;
  double input_factor(int input, int64_t number) const;
  Normalized normalize(const double* row) const;

  NormCase case_;
  int64_t rows_ = 1;
  std::map<fattn_role, std::vector<double>> values_;
};

}  // namespace fattn::harness
