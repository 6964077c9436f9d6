#include <cmath>

#include "api/handles.h"
#include "plan/tensors.h"

namespace fattn {

int64_t in_range(const char* name, int64_t value, int64_t low, int64_t high) {
  require(value >= low && value <= high, "{} is {}; it must be from {} to {}", name, value, low, high);
  return value;
}

fattn_dtype known_dtype(int dtype) {
  require(dtype_name(dtype) != nullptr, "dtype is {}, which is not a fattn_dtype", dtype);
  return static_cast<fattn_dtype>(dtype);
}

namespace {

Descriptor& common(fattn_desc* desc) { return argument(desc, "desc").descriptor; }
AttentionOptions& attention(fattn_desc* desc) { return options_of<AttentionOptions>(desc, "attention"); }

int64_t head_size(const char* name, int64_t size) {
  require_support(size <= kMaxHeadDim, "{} is {}; head sizes above {} are unsupported", name, size,
                  kMaxHeadDim);
  return in_range(name, size, 1, kMaxHeadDim);
}

// A plan for empty calls is planned as one for the smallest.
int64_t bound(const char* name, int64_t value, int64_t limit) {
  return value == 0 ? 1 : in_range(name, value, 0, limit);
}

// A reach past the longest sequence is no limit at all.
int64_t window_side(const char* name, int64_t reach) {
  require(reach >= -1, "the window's {} side is {}; it must be 0 or more, or -1 to leave it open", name,
          reach);
  return reach > kMaxLength ? -1 : reach;
}

}  // namespace
}  // namespace fattn

using namespace fattn;

void fattn_desc_destroy(fattn_desc* desc) { delete desc; }

fattn_status fattn_desc_set_tensor(fattn_desc* desc, fattn_role role, fattn_dtype dtype) {
  return guarded([desc, role = static_cast<int>(role), dtype = static_cast<int>(dtype)] {
    require(role_name(role) != nullptr, "role is {}, which is not a fattn_role", role);
    common(desc).declared.at(role) = known_dtype(dtype);
  });
}

fattn_status fattn_desc_set_aligned(fattn_desc* desc, int aligned) {
  return guarded([&] { common(desc).aligned = aligned; });
}

fattn_status fattn_desc_set_backward(fattn_desc* desc, int backward) {
  return guarded([&] { common(desc).backward = backward; });
}

fattn_status fattn_desc_set_deterministic(fattn_desc* desc, int deterministic) {
  return guarded([&] { common(desc).deterministic = deterministic; });
}

fattn_status fattn_desc_set_dropout(fattn_desc* desc, float p) {
  return guarded([&] {
    require(p >= 0 && p < 1, "the dropout probability p is {}; it must be at least 0 and below 1", p);
    common(desc).dropout = p;
  });
}

fattn_status fattn_desc_set_rotary_interleaved(fattn_desc* desc, int interleaved) {
  return guarded([&] { common(desc).rotary_interleaved = interleaved; });
}

fattn_status fattn_desc_set_portable(fattn_desc* desc, int portable) {
  return guarded([&] { common(desc).portable = portable; });
}

fattn_status fattn_desc_set_candidate(fattn_desc* desc, int32_t candidate) {
  return guarded([&] {
    require(candidate >= -1, "candidate is {}; count from 0, or pass -1 to let the planner choose",
            candidate);
    common(desc).candidate = candidate;
  });
}

fattn_status fattn_attention_create(fattn_dtype dtype, int64_t heads, int64_t kv_heads, int64_t head_dim,
                                    fattn_desc** desc) {
  return guarded([=, dtype = static_cast<int>(dtype)] {
    auto& created = result(desc, "desc");
    const AttentionOptions options{.heads = in_range("heads", heads, 1, kMaxHeads),
                                   .kv_heads = in_range("kv_heads", kv_heads, 1, kMaxHeads),
                                   .head_dim = head_size("head_dim", head_dim),
                                   .value_dim = head_dim};
    require(heads % kv_heads == 0, "heads is {}, which is not divisible by kv_heads, {}", heads, kv_heads);
    created = new fattn_desc{{.options = options, .dtype = known_dtype(dtype)}};
  });
}

fattn_status fattn_attention_set_bounds(fattn_desc* desc, int64_t max_sequences, int64_t max_query_length,
                                        int64_t max_key_length, int64_t max_tokens) {
  return guarded([&] {
    attention(desc).bounds = Bounds{.sequences = bound("max_sequences", max_sequences, kMaxSequences),
                                    .query_length = bound("max_query_length", max_query_length, kMaxLength),
                                    .key_length = bound("max_key_length", max_key_length, kMaxLength),
                                    .tokens = in_range("max_tokens", max_tokens, 0, kMaxTokens)};
  });
}

fattn_status fattn_attention_set_value_dim(fattn_desc* desc, int64_t value_dim) {
  return guarded([&] { attention(desc).value_dim = head_size("value_dim", value_dim); });
}

fattn_status fattn_attention_set_scale(fattn_desc* desc, float scale) {
  return guarded([&] {
    require(std::isfinite(scale), "scale is {}; it must be finite", scale);
    attention(desc).scale = scale;
  });
}

fattn_status fattn_attention_set_causal(fattn_desc* desc, int causal) {
  return guarded([&] { attention(desc).causal = causal; });
}

fattn_status fattn_attention_set_top_left(fattn_desc* desc, int top_left) {
  return guarded([&] { attention(desc).top_left = top_left; });
}

fattn_status fattn_attention_set_window(fattn_desc* desc, int64_t left, int64_t right) {
  return guarded([&] {
    AttentionOptions& options = attention(desc);
    const int64_t before = window_side("left", left), after = window_side("right", right);
    options.window_left = before;
    options.window_right = after;
  });
}

fattn_status fattn_attention_set_chunk(fattn_desc* desc, int64_t size) {
  return guarded([&] { attention(desc).chunk = in_range("the chunk size", size, 0, kMaxLength); });
}

fattn_status fattn_attention_set_softcap(fattn_desc* desc, float cap) {
  return guarded([&] {
    require(std::isfinite(cap) && cap >= 0, "softcap is {}; it must be finite and positive, or 0 for off",
            cap);
    attention(desc).softcap = cap;
  });
}

fattn_status fattn_attention_set_splits(fattn_desc* desc, int32_t splits) {
  return guarded(
      [&] { attention(desc).splits = static_cast<int>(in_range("splits", splits, 0, kMaxSplits)); });
}

fattn_status fattn_attention_set_batch_invariant(fattn_desc* desc, int invariant) {
  return guarded([&] { attention(desc).batch_invariant = invariant; });
}

fattn_status fattn_merge_create(fattn_dtype dtype, int64_t value_dim, fattn_desc** desc) {
  return guarded([=, dtype = static_cast<int>(dtype)] {
    auto& created = result(desc, "desc");
    const MergeOptions options{head_size("value_dim", value_dim)};
    created = new fattn_desc{{.options = options, .dtype = known_dtype(dtype)}};
  });
}
