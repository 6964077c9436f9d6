#include "cli/model_config.h"

#include <fmt/core.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>

namespace fattn::cli {
namespace {

using Catch::Matchers::ContainsSubstring;
using Kinds = std::set<std::string>;

// Causal or not is left out, since text layers are always listed as both.
Kinds kinds_in(const std::string& config) {
  Kinds kinds;
  for (const ModelLayer& model : parse_model_config(config, "config.json")) {
    const Layer& layer = model.layer;
    std::string kind = fmt::format("{}x{}", layer.heads, layer.dim);
    if (layer.kv_heads) kind += fmt::format(" on {}", layer.kv_heads);
    if (layer.value_dim) kind += fmt::format(" v{}", layer.value_dim);
    if (layer.softcap > 0) kind += fmt::format(" cap {}", layer.softcap);
    if (layer.window.first >= 0) kind += fmt::format(" window {}", layer.window.first);
    if (model.dtype) kind += model.dtype == FATTN_BF16 ? " bf16" : " f16";
    kinds.insert(kind);
  }
  return kinds;
}

TEST_CASE("Configs in the forms that model families use", "[config]") {
  CHECK(kinds_in(R"({"n_embd": 768, "n_head": 12, "limit": [NaN, -Infinity]})") == Kinds{"12x64"});
  CHECK(
      kinds_in(R"({"hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": null,
                     "sliding_window": null, "torch_dtype": "bfloat16"})") == Kinds{"32x128 on 8 bf16"});
  CHECK(kinds_in(R"({"hidden_size": 3584, "num_attention_heads": 16, "head_dim": 256, "sliding_window": 4096,
                     "attn_logit_softcapping": 50.0, "dtype": "float32"})") ==
        Kinds{"16x256 cap 50", "16x256 cap 50 window 4095"});
  CHECK(kinds_in(R"({"hidden_size": 7168, "num_attention_heads": 128, "qk_nope_head_dim": 128,
                     "qk_rope_head_dim": 64, "v_head_dim": 128})") == Kinds{"128x192 v128"});
  CHECK(kinds_in(R"({"hidden_size": 3584, "num_attention_heads": 28, "sliding_window": 32768,
                     "use_sliding_window": false, "torch_dtype": "float16",
                     "vision_config": {"embed_dim": 1280, "hidden_size": 3584, "num_heads": 16}})") ==
        Kinds{"28x128 f16", "16x80 f16"});
  CHECK(kinds_in(R"({"text_config": {"model_type": "gemma3_text", "hidden_size": 2560},
                     "vision_config": {"hidden_size": 1152, "num_attention_heads": 16},
                     "quantization_config": {"bits": 4}})") == Kinds{"8x256", "16x72"});
}

TEST_CASE("A config that does not give the shape is refused, not guessed", "[config]") {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"vocab_size": 5})", "config.json: no num_attention_heads"},
      {R"({"num_attention_heads": 7, "hidden_size": 100})", "not divisible"},
      {R"({"text_config": {"num_attention_heads": "8"}})",
       "config.json: text_config.num_attention_heads: expected"},
      {R"({"n_head": 2, "n_embd": 64, "vision_config": {"depth": 3}})",
       "vision_config: num_attention_heads is absent"},
  };
  for (const auto& [text, message] : cases) CHECK_THROWS_WITH(kinds_in(text), ContainsSubstring(message));
}

}  // namespace
}  // namespace fattn::cli
