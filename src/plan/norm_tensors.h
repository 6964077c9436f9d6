#pragma once

#include "kernels/norm/params.h"
#include "plan/norm_types.h"
#include "plan/tensors.h"

namespace fattn {

// The tensors of a norm: which ones a descriptor implies, and their checked views in a call.
class NormTensors {
 public:
  NormTensors(const NormOptions& options, const Descriptor& descriptor);

  const NormTypes& types() const { return types_; }
  bool aligned() const { return aligned_; }

  NormParams read_forward(std::span<const fattn_tensor> given) const;

  // Leaves the workers and their partial sums to the caller, and `totals` indexed by ColumnSum.
  NormBackwardParams read_backward(std::span<const fattn_tensor> given, SumColumnsParams& totals) const;

 private:
  Signature forward_, backward_;
  NormTypes types_{};
  float epsilon_, dropout_;
  bool aligned_;
};

}  // namespace fattn
