#pragma once

#include <optional>

#include "plan/sweep_kernel.h"

namespace fattn {

// The backward pass on a GPU: its kernels, its workspace and the order of its launches.
class GpuBackward {
 public:
  // `problem` must outlive this.
  GpuBackward(const AttentionProblem& problem, const Target& target, KernelList& kernels);

  std::string describe() const;
  size_t workspace_size() const { return workspace_size_; }
  void run(const BackwardParams& backward, const Call& call) const;

 private:
  struct Layout;
  Layout lay_out(int64_t sequences, int64_t rows) const;
  GradientWorkspace prepare_workspace(const AttentionParams& params, int shares, const Call& call) const;
  int shares_for(const AttentionParams& params) const;
  void run_keys(const GradientParams& params, const Call& call) const;
  void run_rows(GradientParams params, RowStep step, const Call& call) const;

  const AttentionProblem& problem_;
  Target target_;
  BackwardScheme scheme_;
  int row_kernel_;
  SweepKernel keys_;
  std::optional<SweepKernel> queries_, bias_;
  size_t workspace_size_;
  int64_t share_rows_ = 0;  // for which the workspace has room
};

}  // namespace fattn
