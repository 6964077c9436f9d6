#include "plan/append.h"

#include "cpu/attention.h"
#include "kernels/attention/append.h"
#include "plan/streaming.h"

namespace fattn {

Append::Append(const Descriptor& descriptor, const AttentionTypes& types, bool aligned, const Target& target,
               KernelList& kernels)
    : types_(types) {
  const bool rotary = descriptor.has(FATTN_ROTARY_COS);
  if (!rotary) types_.rotary = types.input;
  if (target.platform == Platform::cpu) return;
  kernel_ =
      kernels.add(KernelSource("fattn_append", "kernels/rotary/kernels.h", "AppendKernel", kStreamThreads)
                      .set_type("Input", kernel_type(types.input))
                      .set_type("Cache", kernel_type(types.cache))
                      .set_type("Table", kernel_type(types_.rotary))
                      .set("kAligned", aligned)
                      .set("kRotary", rotary)
                      .set("kInterleaved", rotary && types.rotary_interleaved));
  aligned_ = aligned;
}

void Append::run(const AppendParams& params, const Call& call) const {
  const AttentionParams& a = params.attention;
  const int64_t tokens = count_tokens(a.cache.appended, a.sequences);
  const int64_t queries = a.cache.rotary_pairs > 0 ? count_tokens(a.queries, a.sequences) : 0;
  require(tokens <= kMaxTokens, "FATTN_K_NEW has {} rows in all; the most is {}", tokens, kMaxTokens);
  require(queries <= kMaxTokens, "FATTN_Q has {} rows in all; with rotary the most is {}", queries,
          kMaxTokens);
  if (call.gpu == nullptr) return cpu::append(params, types_);

  const auto tile = [&](int64_t count, const HeadView& from, const HeadView& to, fattn_dtype stored,
                        int heads, int channels, int pairs) {
    int width = aligned_ ? std::min(widest_run(from, types_.input), widest_run(to, stored)) : 1;
    if (pairs > 0) {
      width = std::min({width, widest_run(params.cos, types_.rotary), widest_run(params.sin, types_.rotary)});
    }
    return tile_tokens(count, heads, channels, pairs, width);
  };
  const int pairs = a.cache.rotary_pairs;
  const Tiled<AppendParams, 3> launch{
      params,
      {tile(tokens, params.new_k, a.k, types_.cache, a.kv_heads, a.head_dim, pairs),
       tile(tokens, params.new_v, a.v, types_.cache, a.kv_heads, a.value_dim, 0),
       tile(queries, a.q, params.rotated_q, types_.input, a.heads, a.head_dim, pairs)}};
  int workgroups = 0;
  for (const TokenTiling& tiling : launch.tilings) workgroups = std::max(workgroups, workgroups_for(tiling));
  call.launch(kernel_, {static_cast<uint32_t>(workgroups), pairs > 0 ? 3u : 2u}, launch);
}

}  // namespace fattn
