#include "cli/manifest.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "api/manifest_writer.h"

namespace fattn::cli {
namespace {

using Catch::Matchers::ContainsSubstring;

const std::string kPlain = R"({"operation": "attention", "heads": 8, "head_dim": 64, "dtype": "bf16"})";

std::string rewritten(const std::string& text) {
  std::string lines;
  for (const WantedPlan& plan : parse_manifest(text, "plans.json")) lines += manifest_line(plan.descriptor);
  return lines;
}

TEST_CASE("Every field of every operation survives reading and writing", "[manifest]") {
  for (const char* line : {
           R"({"operation": "attention", "heads": 8, "kv_heads": 2, "head_dim": 192, "value_dim": 128, )"
           R"("bounds": [4, 5, 6, 7], "scale": 0.1, "softcap": 50, "causal": true, "top_left": true, )"
           R"("window": [9, -1], "chunk": 32, "splits": 3, "batch_invariant": true, "dtype": "f16", )"
           R"("tensors": {"k": "f8_e4m3fnuz", "mask": "bool", "page_table": "i32", "rng_state": "i64"}, )"
           R"("aligned": false, "backward": true, "deterministic": true, "rotary_interleaved": true, )"
           R"("portable": true, "dropout": 0.1, "candidate": 1})",
           R"({"operation": "merge", "value_dim": 80, "dtype": "f32"})",
           R"({"operation": "layer_norm", "hidden_size": 768, "epsilon": 1e-12, "dtype": "f16"})",
           R"({"operation": "rms_norm", "hidden_size": 4096, "zero_centered": true, "dtype": "bf16"})",
           R"({"operation": "rotary", "head_dim": 64, "conjugate": true, "dtype": "bf16"})",
       }) {
    CHECK(rewritten(line) == line);
  }
}

TEST_CASE("Manifests as people save them", "[manifest]") {
  CHECK(rewritten("\xEF\xBB\xBF" + kPlain + "\r\n\r\n" + kPlain + "\r\n") == kPlain + kPlain);
  CHECK(rewritten("// prefill\n[" + kPlain + ", /* again */\n" + kPlain + "]\n// end") == kPlain + kPlain);
  CHECK(rewritten(R"({"dtype": "torch.BFloat16", "head_dim": 64.0, "heads": 8, "kv_heads": null})") ==
        kPlain);
}

TEST_CASE("A bad manifest gives the file, the field and the cause", "[manifest]") {
  const std::string start = R"({"dtype": "f16", "heads": 8, "head_dim": 64)";
  const std::pair<std::string, const char*> cases[] = {
      {start + R"(, "casual": true})", "plans.json: casual: unknown field"},
      {start + R"(, "epsilon": 1})", "plans.json: epsilon: unknown field"},
      {start + R"(, "causal": "yes"})", "causal: expected true or false"},
      {start + R"(, "heads": 4})", "\"heads\" is given twice"},
      {start + R"(, "kv_heads": 3})", "not divisible"},
      {start + R"(, "value_dim": 1.5})", "value_dim: expected a whole number"},
      {start + R"(, "window": [1]})", "window: expected a list of 2"},
      {start + R"(, "tensors": {"pages": "i32"}})", "tensors.pages: unknown tensor"},
      {"[" + start + R"(, "tensors": {"k": "fp4"}}])", "[0].tensors.k: \"fp4\" is not a type"},
      {kPlain + "\n" + R"({"dtype": "f16"})", "plans.json: line 2: the field \"heads\" is missing"},
      {kPlain + "\n\n" + start, "plans.json: line 3: unexpected end of input"},
      {std::string(100000, '['), "nested"},
      {"// nothing", "no plans"},
  };
  for (const auto& [text, message] : cases) CHECK_THROWS_WITH(rewritten(text), ContainsSubstring(message));
}

}  // namespace
}  // namespace fattn::cli
