#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "fattn.h"

namespace fattn {

inline constexpr int kRoleLimit = 128;  // every fattn_role is below this

// The stated limits. They keep positions, and rows counted over heads, within 32 bits.
inline constexpr int64_t kMaxHeadDim = 256;
inline constexpr int64_t kMaxHeads = 4096;
inline constexpr int64_t kMaxSequences = int64_t{1} << 24;
inline constexpr int64_t kMaxLength = int64_t{1} << 27;
inline constexpr int64_t kMaxTokens = int64_t{1} << 30;
inline constexpr int kMaxSplits = 128;
inline constexpr int64_t kMaxHiddenSize = 65536;

struct Bounds {
  int64_t sequences, query_length, key_length;
  int64_t tokens;  // of a packed tensor; 0 is sequences times length
};

struct AttentionOptions {
  int64_t heads, kv_heads, head_dim, value_dim;
  std::optional<Bounds> bounds{};
  std::optional<float> scale{};
  float softcap = 0;
  bool causal = false;
  bool top_left = false;
  int64_t window_left = -1, window_right = -1;
  int64_t chunk = 0;
  int splits = 0;
  bool batch_invariant = false;
};

struct MergeOptions {
  int64_t value_dim;
};

struct NormOptions {
  int64_t hidden_size;
  bool subtracts_mean;  // LayerNorm, not RMSNorm
  float epsilon = 1e-5f;
  bool zero_centered = false;
};

struct RotaryOptions {
  int64_t head_dim;
  bool conjugate = false;
};

// What the caller set. Each setter has checked its own arguments; make_operation checks them together.
struct Descriptor {
  std::variant<AttentionOptions, MergeOptions, NormOptions, RotaryOptions> options;
  fattn_dtype dtype;
  std::array<std::optional<fattn_dtype>, kRoleLimit> declared{};
  bool aligned = true;
  bool backward = false;
  bool deterministic = false;
  bool rotary_interleaved = false;
  bool portable = false;
  float dropout = 0;
  int candidate = -1;

  bool has(fattn_role role) const { return declared.at(role).has_value(); }
  fattn_dtype dtype_of(fattn_role role) const { return declared.at(role).value_or(dtype); }
};

}  // namespace fattn
