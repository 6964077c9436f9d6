#pragma once

#include <algorithm>

#include "kernels/attention/dropout_mask.h"
#include "plan/operation.h"

namespace fattn {

// Fills attention's FATTN_DROPOUT_MASK. A kernel of its own, so that asking for it changes no other.
class DropoutMask {
 public:
  DropoutMask(const Target& target, KernelList& kernels) : most_workgroups_(32 * target.compute_units) {
    if (target.platform == Platform::cpu) return;
    kernel_ =
        kernels.add({"fattn_dropout_mask", "kernels/schedule/dropout_mask.h", "DropoutMaskKernel", 128});
  }

  void run(DropoutMaskParams params, const Call& call) const {
    if (call.gpu == nullptr) return write_dropout_mask(params, 0, 0, 1);
    params.workgroups = static_cast<int>(std::min<int64_t>(params.rows, most_workgroups_));
    call.launch(kernel_, {static_cast<uint32_t>(params.workgroups)}, params);
  }

 private:
  int most_workgroups_;
  int kernel_ = -1;
};

}  // namespace fattn
