#include <fmt/core.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "cli/manifest.h"
#include "plan/operation.h"

namespace fattn {

// Only a driver would refuse more, and only on that card.
TEST_CASE("No kernel reserves more shared memory than its NVIDIA target has") {
  const Target target = target_from_name(GENERATE("sm_80", "sm_89", "sm_90a"));
  const std::string options =
      GENERATE(R"("backward": true, "tensors": {"lse": "f32"})",
               R"("backward": true, "deterministic": true, "tensors": {"lse": "f32"})",
               R"("backward": true, "aligned": false, "tensors": {"lse": "f32"})",
               R"("backward": true, "tensors": {"lse": "f32", "bias": "f32", "dbias": "f32"})",
               R"("tensors": {"page_table": "i32", "seqused_k": "i32"})");
  for (int sizes = 0; sizes < 16 * 16; ++sizes) {
    const std::string plan = fmt::format(
        R"({{"dtype": "bf16", "heads": 8, "bounds": [8, 4096, 4096, 0], "head_dim": {}, "value_dim": {}, {}}})",
        16 + sizes / 16 * 16, 16 + sizes % 16 * 16, options);
    const auto operation = make_operation(cli::parse_manifest(plan, "plan").at(0).descriptor, target);
    for (const KernelSource& kernel : operation->kernels()) {
      INFO(kernel.name() << " on " << target.name << " for " << plan);
      REQUIRE(kernel.shared_bytes() <= target.shared_bytes);
    }
  }
}

}  // namespace fattn
