#pragma once

#include <map>
#include <vector>

#include "harness/contract.h"

namespace fattn::harness {

// The tensors of one pass of a norm or of rotary. Copies of a Tensor share its memory.
class Operands {
 public:
  bool has(fattn_role role) const { return tensors_.contains(role); }
  Tensor& operator[](fattn_role role) { return tensors_.at(role); }
  Tensor& add(fattn_role role, const Tensor& tensor) {
    return tensors_.insert_or_assign(role, tensor).first->second;
  }

  // The elements in row-major order; empty if there is no such tensor.
  std::vector<double> values(fattn_role role) const;

  void declare(fattn_desc* desc) const;
  std::vector<fattn_tensor> upload(fattn_device* device);

  // Uploads, executes on a poisoned workspace and downloads.
  void run(fattn_device* device, const fattn_plan* plan, bool backward);

  // Call it after judging the results.
  Verdict stray_writes() const;

 private:
  std::map<fattn_role, Tensor> tensors_;
};

// What a correctly rounded result of f32 arithmetic may be off by, if its terms add up to `magnitude`.
double rounding_limit(fattn_dtype dtype, double exact, double magnitude);

}  // namespace fattn::harness
