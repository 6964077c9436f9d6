#pragma once

#include <optional>

#include "plan/forward_split.h"

namespace fattn {

// The forward pass on a GPU: which kernels a plan holds, and which of them serve a call.
class GpuForward {
 public:
  // `kernels` holds the plan's other forward kernels already.
  GpuForward(const AttentionProblem& problem, const Target& target, KernelList& kernels);

  std::string describe() const;
  size_t workspace_size() const;
  void run(const AttentionParams& params, char* workspace, const Call& call) const;

 private:
  const ForwardKernel& choose(const AttentionParams& params) const;
  bool suits_large(int64_t queries, int64_t keys, int64_t tokens) const;

  int64_t reach_;  // the most keys that the mask shows a query
  int group_;
  int64_t heads_;
  int64_t filling_rows_ = 0;  // with fewer in a call, large tiles would leave the card idle
  int64_t large_keys_ = 0;
  int large_rows_ = 0;
  size_t kernel_workspace_ = 0;
  std::optional<SplitForward> split_;
  std::unique_ptr<ForwardKernel> large_, small_, fallback_;  // any may be null
};

}  // namespace fattn
