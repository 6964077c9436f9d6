#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/tensor.h"

namespace fattn::harness {

inline constexpr fattn_dtype kAbsent{};

// One attention call, as data. Tensors that it implies are filled from `seed`; whatever no sequence uses
// holds poison.
struct Case {
  fattn_dtype dtype = FATTN_BF16;
  int heads = 2;
  int kv_heads = 0;  // 0: as many as `heads`
  int head_dim = 64;
  int value_dim = 0;  // 0: as `head_dim`

  // One length a sequence. Unequal lengths in a padded batch, and spare rows, bring SEQUSED tensors.
  std::vector<int> queries{1};
  std::vector<int> keys;  // stored and live, so without the left pad and the append. Empty: as `queries`
  bool packed_queries = false;
  bool packed_keys = false;
  int spare_rows = 0;    // at the end of every slot
  int unowned_rows = 0;  // before the first slot of a packed tensor, and after the last

  std::optional<float> scale;
  bool causal = false;
  bool top_left = false;
  int left = -1, right = -1;
  int chunk = 0;
  float softcap = 0;
  int alibi_rank = 0;  // 1: (H); 2: (B, H)
  bool sinks = false;
  fattn_dtype bias = kAbsent;
  bool mask = false;
  std::string broadcast;  // the axes of the bias and the mask that have size 1, such as "01"
  bool segments = false;
  bool lse = true;
  fattn_dtype out_dtype = kAbsent;

  int page_size = 0;
  fattn_dtype cache_dtype = kAbsent;
  bool descales = false;
  bool batch_index = false;
  std::vector<int> leftpad;
  std::vector<int> appended;  // packed if `packed_queries`, else all equal
  bool shared_pool = false;   // K and V alternate row by row in one allocation
  int rotary_dim = 0;
  bool rotary_interleaved = false;
  bool rotary_offsets = false;
  fattn_dtype rotary_dtype = kAbsent;

  float dropout = 0;
  bool host_rng = false;
  bool backward = false;
  bool deterministic = false;
  bool dlse = false;
  bool dbias = false;
  bool dsinks = false;

  int splits = 0;
  bool batch_invariant = false;
  bool aligned = true;
  bool portable = false;
  int candidate = -1;
  int bound_factor = 1;  // the plan's bounds over the call's sizes
  std::map<fattn_role, Layout> layouts;

  double query_spread = 1;  // the standard deviation of Q, and so of the scores at the default scale
  double score_offset = 0;  // added to every score through the last channel of Q and K
  bool infinite_poison = false;
  int seed = 0;
};

// The fields that differ from their defaults.
std::string to_string(const Case& c);

}  // namespace fattn::harness
