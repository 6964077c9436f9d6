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
  int resident;  // backward workgroups for each compute unit

  int span() const { return width * runs * row_threads; }
  std::string describe() const;
};

// Best first. Never empty.
std::vector<NormTiling> norm_tilings(const NormTypes& types, bool aligned, Pass pass, const Target& target);

KernelSource norm_kernel(const NormTypes& types, const NormTiling& tiling, Pass pass);

inline constexpr int kSumColumns = 16;  // of one workgroup
KernelSource sum_columns_kernel();

}  // namespace fattn
