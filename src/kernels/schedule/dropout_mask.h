#pragma once

#include "kernels/arch/wave.h"
#include "kernels/attention/dropout_mask.h"

namespace fattn {

template <class Config>
struct DropoutMaskKernel {
  using Params = DropoutMaskParams;

  FATTN_INLINE static void run(const Params& params) {
    write_dropout_mask(params, workgroup_x(), thread_index(), Config::kThreads);
  }
};

}  // namespace fattn
