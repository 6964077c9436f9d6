#include "plan/attention_problem.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "plan/dropout.h"

namespace fattn {
namespace {

Bounds required_bounds(const AttentionOptions& options) {
  if (!options.bounds)
    fail(FATTN_INVALID_ARGUMENT, "the bounds are not set: call fattn_attention_set_bounds");
  return *options.bounds;
}

AttentionTypes types_of(const Descriptor& descriptor) {
  return {.input = descriptor.dtype,
          .cache = descriptor.dtype_of(FATTN_K),
          .output = descriptor.dtype_of(FATTN_OUT),
          .bias = descriptor.dtype_of(FATTN_BIAS),
          .rotary = descriptor.dtype_of(FATTN_ROTARY_COS),
          .rotary_interleaved = descriptor.rotary_interleaved};
}

void check_companions(const Descriptor& descriptor) {
  using Pair = std::array<fattn_role, 2>;
  constexpr std::array kNeeds{Pair{FATTN_SEGMENT_IDS_Q, FATTN_SEGMENT_IDS_K},
                              Pair{FATTN_SEGMENT_IDS_K, FATTN_SEGMENT_IDS_Q},
                              Pair{FATTN_K_NEW, FATTN_V_NEW},
                              Pair{FATTN_V_NEW, FATTN_K_NEW},
                              Pair{FATTN_K_NEW, FATTN_SEQUSED_K},
                              Pair{FATTN_CU_SEQLENS_NEW, FATTN_K_NEW},
                              Pair{FATTN_ROTARY_COS, FATTN_ROTARY_SIN},
                              Pair{FATTN_ROTARY_SIN, FATTN_ROTARY_COS},
                              Pair{FATTN_ROTARY_COS, FATTN_K_NEW},
                              Pair{FATTN_ROTARY_OFFSETS, FATTN_ROTARY_COS},
                              Pair{FATTN_DBIAS, FATTN_BIAS},
                              Pair{FATTN_DSINKS, FATTN_SINKS}};
  for (const auto& [role, needed] : kNeeds) {
    require(!descriptor.has(role) || descriptor.has(needed), "{} needs {} to be declared too",
            role_name(role), role_name(needed));
  }
  for (const fattn_role role : {FATTN_PAGE_TABLE, FATTN_CACHE_BATCH_INDEX, FATTN_K_NEW}) {
    require(!descriptor.has(role) || !descriptor.has(FATTN_CU_SEQLENS_K),
            "{} and FATTN_CU_SEQLENS_K exclude each other: give a cache's lengths in FATTN_SEQUSED_K",
            role_name(role));
  }
  for (const auto& [first, second] : {Pair{FATTN_K, FATTN_V}, Pair{FATTN_ROTARY_COS, FATTN_ROTARY_SIN}}) {
    require_support(descriptor.dtype_of(first) == descriptor.dtype_of(second),
                    "{} is {} and {} is {}; they must have one type", role_name(first),
                    dtype_name(descriptor.dtype_of(first)), role_name(second),
                    dtype_name(descriptor.dtype_of(second)));
  }
  for (const fattn_role role : {FATTN_K_DESCALE, FATTN_V_DESCALE}) {
    require(!descriptor.has(role) || dtype_size(descriptor.dtype_of(FATTN_K)) == 1,
            "{} needs FATTN_K and FATTN_V to be declared fp8", role_name(role));
  }
  require(!descriptor.rotary_interleaved || descriptor.has(FATTN_ROTARY_COS),
          "rotary_interleaved is set, but FATTN_ROTARY_COS is not declared");
}

void check_training(const Descriptor& descriptor) {
  require_support(!descriptor.has(FATTN_DROPOUT_MASK) || !descriptor.has(FATTN_K_NEW),
                  "FATTN_DROPOUT_MASK cannot be returned from a call with FATTN_K_NEW");
  if (!descriptor.backward) return;
  for (const fattn_role role :
       {FATTN_PAGE_TABLE, FATTN_CACHE_BATCH_INDEX, FATTN_CACHE_LEFTPAD, FATTN_K_NEW}) {
    require_support(
        !descriptor.has(role),
        "backward is set, but attention over a cache with {} has none; pass K and V padded or packed",
        role_name(role));
  }
  require_support(dtype_size(descriptor.dtype_of(FATTN_K)) > 1,
                  "backward is set, but attention over an fp8 cache has none: FATTN_K is declared {}",
                  dtype_name(descriptor.dtype_of(FATTN_K)));
  require(descriptor.has(FATTN_LSE), "backward needs FATTN_LSE to be declared");
}

}  // namespace

AttentionProblem::AttentionProblem(const AttentionOptions& options, const Descriptor& descriptor,
                                   const Target& target)
    : options(options),
      descriptor(descriptor),
      bounds(required_bounds(options)),
      types(types_of(descriptor)),
      scale(
          options.scale.value_or(static_cast<float>(1 / std::sqrt(static_cast<double>(options.head_dim))))) {
  require_support(types.input == FATTN_F16 || types.input == FATTN_BF16 || types.input == FATTN_F32,
                  "dtype is {}; attention takes f16 and bf16, and f32 on the CPU", dtype_name(types.input));
  require_support(types.input != FATTN_F32 || target.platform == Platform::cpu,
                  "f32 attention runs on the CPU only; {} takes f16 and bf16", target.name);
  check_training(descriptor);
  check_companions(descriptor);
  require_support(bounds.query_length * group() <= kMaxTokens,
                  "max_query_length {} times {} query heads a key head is past the limit of {}",
                  bounds.query_length, group(), kMaxTokens);
  const int smallest = std::min(dtype_size(types.input), dtype_size(types.cache));
  aligned =
      descriptor.aligned && options.head_dim * smallest % 16 == 0 && options.value_dim * smallest % 16 == 0;
}

int64_t AttentionProblem::max_query_tokens() const {
  return packed() && bounds.tokens > 0 ? bounds.tokens : bounds.sequences * bounds.query_length;
}

std::vector<RoleRule> AttentionProblem::rules() const {
  const fattn_dtype input = types.input;
  const std::vector<fattn_dtype> cached{input, FATTN_F8_E4M3FN, FATTN_F8_E4M3FNUZ, FATTN_F8_E5M2};
  std::vector<RoleRule> rules{{FATTN_Q, true, {input}},
                              {FATTN_K, true, cached},
                              {FATTN_V, true, cached},
                              {FATTN_OUT, true, {input, FATTN_F32}},
                              {FATTN_MASK, false, {FATTN_BOOL}}};
  const auto allow = [&](const std::vector<fattn_dtype>& dtypes, std::initializer_list<fattn_role> roles) {
    for (const fattn_role role : roles) rules.push_back({role, false, dtypes});
  };
  allow({input}, {FATTN_K_NEW, FATTN_V_NEW});
  allow({input, FATTN_F32}, {FATTN_BIAS, FATTN_ROTARY_COS, FATTN_ROTARY_SIN});
  allow({FATTN_F32}, {FATTN_LSE, FATTN_ALIBI_SLOPES, FATTN_SINKS, FATTN_K_DESCALE, FATTN_V_DESCALE});
  allow({FATTN_I32}, {FATTN_CU_SEQLENS_Q, FATTN_CU_SEQLENS_K, FATTN_CU_SEQLENS_NEW, FATTN_SEQUSED_Q,
                      FATTN_SEQUSED_K, FATTN_SEGMENT_IDS_Q, FATTN_SEGMENT_IDS_K, FATTN_PAGE_TABLE,
                      FATTN_CACHE_BATCH_INDEX, FATTN_CACHE_LEFTPAD, FATTN_ROTARY_OFFSETS});
  allow({FATTN_BOOL}, {FATTN_DROPOUT_MASK});
  add_dropout_rules(descriptor, rules);
  return rules;
}

std::vector<RoleRule> AttentionProblem::backward_rules() const {
  if (!descriptor.backward) return {};
  std::vector<RoleRule> all = rules();
  all.push_back({FATTN_DOUT, true, {types.output}});
  for (const fattn_role role : {FATTN_DQ, FATTN_DK, FATTN_DV}) all.push_back({role, true, {types.input}});
  for (const fattn_role role : {FATTN_DLSE, FATTN_DBIAS, FATTN_DSINKS})
    all.push_back({role, false, {FATTN_F32}});
  return all;
}

void AttentionProblem::set_features(KernelSource& source) const {
  const bool softcap = options.softcap > 0, alibi = has(FATTN_ALIBI_SLOPES), bias = has(FATTN_BIAS);
  source.set_type("Element", kernel_type(types.input))
      .set_type("Cached", kernel_type(types.cache))
      .set_type("Output", kernel_type(types.output))
      .set_type("Bias", kernel_type(types.bias))
      .set("kAligned", aligned)
      .set("kPaged", paged())
      .set("kSoftcap", softcap)
      .set("kAlibi", alibi)
      .set("kDropout", descriptor.dropout > 0)
      .set("kBias", bias)
      .set("kMask", has(FATTN_MASK))
      .set("kSegments", has(FATTN_SEGMENT_IDS_Q))
      .set("kDefersScale", std::isnormal(scale) && scale > 0 && !softcap && !alibi && !bias && !quantized());
}

int head_class(int64_t size) {
  constexpr std::array kClasses{32, 48, 64, 80, 96, 112, 128, 160, 192, 256};
  return *std::ranges::lower_bound(kClasses, size);
}

}  // namespace fattn
