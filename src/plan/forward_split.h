#pragma once

#include "plan/forward_kernel.h"

namespace fattn {

// The kernels for sequences with few queries: one divides their keys among workgroups, the other joins the
// parts.
class SplitForward {
 public:
  // Whether calls within the bounds can gain from it, or the options demand it.
  static bool wanted(const AttentionProblem& problem);

  SplitForward(const AttentionProblem& problem, const Target& target, KernelList& kernels);

  // It serves sequences with at most this many queries.
  int max_queries() const { return max_queries_; }

  std::string describe() const;
  size_t workspace_size() const;
  void run(const AttentionParams& params, int short_queries, char* workspace, const Call& call) const;

 private:
  bool joins() const { return splits_ != 1; }
  int64_t slots(int64_t sequences) const { return splits_ > 0 ? sequences * splits_ : 2 * workers_; }
  SplitLayout lay_out(const AttentionParams& params, int short_queries, char* workspace) const;
  void join(ForwardParams& params, const Call& call) const;

  int max_queries_;
  Lockstep lockstep_;
  int64_t max_sequences_;
  int64_t part_row_bytes_;  // the output and LSE of one query, over all heads
  int splits_;              // as SplitLayout has them, with the next two
  int least_share_;
  int64_t workers_;
  int lanes_;
  bool invariant_;
  int join_kernel_ = -1;
};

}  // namespace fattn
