#pragma once

#include "kernels/attention/dropout_mask.h"
#include "plan/attention_problem.h"

namespace fattn {

// Checks one call's tensors against each other and against the plan's bounds.
class AttentionTensors {
 public:
  AttentionTensors(const AttentionProblem& problem, const Tensors& tensors);

  const AttentionParams& params() const { return params_; }

  // `rotated_queries` has room for Q, with contiguous rows.
  AppendParams append_params(char* rotated_queries) const;

  BackwardParams backward_params() const;
  DropoutMaskParams dropout_mask_params() const;

 private:
  HeadView like_queries(fattn_role role, Axis channels, bool written) const;
  HeadView like_keys(fattn_role role, Axis channels, bool written) const;
  View<3> like_lse(fattn_role role, bool written) const;

  Axis head_axis() const { return {"head_dim", params_.head_dim}; }
  Axis value_axis() const { return {"value_dim", params_.value_dim}; }
  Axis sequence_axis() const { return {"sequences", params_.sequences}; }
  View<1> per_sequence(fattn_role role) const;
  SequenceLayout read_layout(fattn_role data, fattn_role starts, int64_t max_length) const;
  void read_queries();
  void read_keys();
  void read_append();
  void read_score_tensors();
  View<4> read_score_matrix(fattn_role role);

  const AttentionProblem& problem_;
  const Tensors& tensors_;
  AttentionParams params_{};
};

}  // namespace fattn
