#pragma once

#include <string>

#include "kernels/attention/gradient_launch.h"
#include "plan/backward_tiles.h"
#include "plan/operation.h"

namespace fattn {

// What the kernels of one backward plan agree on.
struct BackwardScheme {
  BackwardScheme(const AttentionProblem& problem, const Target& target);

  // Sets the features, and all of the scheme that kernels read from a Config.
  void describe_to(KernelSource& source, const AttentionProblem& problem) const;

  int head_dim, value_dim;  // classes
  bool hopper;
  bool rescales;  // see GradientScales
  BackwardTiles tiles;
  int pad_rows;
};

// One kernel over kernels/attention/sweep.h.
class SweepKernel {
 public:
  enum Result { kKeys, kQueries, kBias };

  SweepKernel(Result result, const AttentionProblem& problem, const BackwardScheme& scheme,
              const Target& target, KernelList& kernels);

  std::string describe() const;

  // Into how many sweeps a call's key tiles should divide the heads of a group.
  int shares_for(const AttentionParams& params) const;
  // With more than one share, the most rows that all of them write together.
  int64_t most_share_rows() const { return int64_t{kMostRounds} * workgroups() / tile_.parts * rows_; }

  // Of `params`, the tiling is filled in here.
  void run(GradientParams params, const Call& call) const;

 private:
  static constexpr int kMostRounds = 6;

  int workgroups() const { return target_.compute_units * tile_.resident; }
  bool paired() const { return tile_.stages == SweepTile::kPaired; }
  void launch_hopper(const GradientParams& params, const Call& call) const;

  Result result_;
  Target target_;
  bool hopper_;
  SweepTile tile_;
  int rows_;
  int kernel_;
};

}  // namespace fattn
