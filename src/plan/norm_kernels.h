#pragma once

#include <string>

#include "plan/norm_types.h"
#include "plan/operation.h"

// Chooses how the norm kernels spread a row over threads. kernels/norm/team.h explains the terms.

namespace fattn {

struct NormTiling {
  int width, runs, row_threads;
  int teams;  // of a workgroup
  bool streams, loads_ahead;
  int resident;  // workgroups that should fit on a compute unit

  int span() const { return width * runs * row_threads; }
  std::string describe() const;
};

// Best first. Never empty.
std::vector<NormTiling> norm_tilings(const NormTypes& types, bool aligned, Pass pass, const Target& target);

enum class NormKernel { forward, plain_forward, backward };
KernelSource norm_kernel(NormKernel kernel, const NormTypes& types, const NormTiling& tiling,
                         const Target& target);

inline constexpr int kSumColumns = 16;  // of one workgroup
KernelSource sum_columns_kernel();

}  // namespace fattn
