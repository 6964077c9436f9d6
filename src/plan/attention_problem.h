#pragma once

#include <algorithm>
#include <vector>

#include "base/target.h"
#include "jit/kernel_source.h"
#include "kernels/attention/params.h"
#include "plan/attention_types.h"
#include "plan/tensors.h"

namespace fattn {

// An attention descriptor whose options agree with each other and with the target.
struct AttentionProblem {
  AttentionProblem(const AttentionOptions& options, const Descriptor& descriptor, const Target& target);

  bool has(fattn_role role) const { return descriptor.has(role); }
  bool packed() const { return has(FATTN_CU_SEQLENS_Q); }
  bool paged() const { return has(FATTN_PAGE_TABLE); }
  bool appends() const { return has(FATTN_K_NEW); }
  bool quantized() const { return types.cache != types.input; }
  bool alters_weights() const {
    return options.softcap > 0 || has(FATTN_ALIBI_SLOPES) || descriptor.dropout > 0;
  }
  bool reads_score_tensors() const { return has(FATTN_BIAS) || has(FATTN_MASK) || has(FATTN_SEGMENT_IDS_Q); }
  int64_t widest_head() const { return std::max(options.head_dim, options.value_dim); }
  int group() const { return static_cast<int>(options.heads / options.kv_heads); }

  // The most rows of Q, over all sequences.
  int64_t max_query_tokens() const;

  std::vector<RoleRule> rules() const;  // of the forward pass
  std::vector<RoleRule> backward_rules() const;

  // Sets what kernels/attention reads from a Config: the types, the alignment class and the score's features.
  void set_features(KernelSource& source) const;

  AttentionOptions options;
  Descriptor descriptor;
  Bounds bounds;
  AttentionTypes types;
  float scale;
  bool aligned;  // promised, and the head sizes allow it
};

// Kernels are compiled for about ten head sizes. This is the one that serves `size`.
int head_class(int64_t size);

}  // namespace fattn
