// fattn-model-aiter: the timing model on the assembly kernels of AMD's AITER, which are given by path.

#include <CLI/CLI.hpp>
#include <cstdio>

#include "timing/aiter/calibration.h"
#include "timing/profile.h"

namespace fattn::sim::timing {
namespace {

struct TimeOptions {
  std::string checkout, card, profile;
  Problem problem{.shape = {.batch = 1}, .pass = Pass::kForward, .rounding = "rtne"};
  bool backward = false;
};

// Prints the microseconds of all that the final result needs.
void time_call(TimeOptions& options) {
  Problem& problem = options.problem;
  aiter::Shape& shape = problem.shape;
  if (shape.kv_heads == 0) shape.kv_heads = shape.heads;
  if (shape.heads % shape.kv_heads != 0)
    fail("--heads is {}, but must be a multiple of --kv-heads, {}", shape.heads, shape.kv_heads);
  if (!problem.packed.empty()) {
    shape.batch = problem.packed.size();
    shape.length = std::ranges::max(problem.packed);
  }
  if (shape.length == 0) fail("--length or --packed is needed");
  if (options.backward) problem.pass = Pass::kBackward32;

  const Card card = card_named(options.card);
  Checkout checkout(options.checkout);
  double seconds = 0;
  for (const auto& [launch, recording] : Call(card, problem, checkout, checkout).launches) {
    const Estimate result = estimate(launch, recording, card);
    seconds += result.seconds;
    if (!options.profile.empty())
      std::fputs(profile(launch, card, recording, result, detail_named(options.profile)).c_str(), stderr);
  }
  if (options.backward) {
    // The caller zeroes dQ's fp32 sums, and adds up the dK and dV of heads that share keys.
    const u64 head_values = u64{shape.batch} * shape.length * aiter::kHeadDim;
    seconds += streaming_seconds(card, 4 * head_values * shape.heads);
    if (shape.kv_heads != shape.heads)
      seconds += 2 * streaming_seconds(card, 2 * head_values * (shape.heads + shape.kv_heads));
  }
  fmt::print("{:.1f} us modelled on {}\n", 1e6 * seconds, card.label());
}

int run(int argc, char** argv) {
  CLI::App app("The timing model on the assembly kernels of ROCm/aiter");
  app.require_subcommand(1);

  TimeOptions time;
  aiter::Shape& shape = time.problem.shape;
  auto& timing = *app.add_subcommand("time", "Model one bf16 call with head size 128");
  timing.add_option("checkout", time.checkout, "Of commit e4048607")->required();
  timing.add_option("card", time.card)->required()->check(CLI::IsMember({"MI300X", "MI308X", "MI355X"}));
  timing.add_option("--heads", shape.heads)->required()->check(CLI::PositiveNumber);
  timing.add_option("--kv-heads", shape.kv_heads)->check(CLI::PositiveNumber);
  auto* batch = timing.add_option("--batch", shape.batch)->check(CLI::PositiveNumber);
  auto* length = timing.add_option("--length", shape.length);
  auto* backward = timing.add_flag("--backward", time.backward, "With fp32 atomics");
  timing.add_option("--packed", time.problem.packed, "The lengths of packed sequences")
      ->delimiter(',')
      ->excludes(batch, length, backward);
  timing.add_flag("--causal", shape.causal);
  timing.add_option("--rounding", time.problem.rounding, "On gfx942: rtne, rtna or rtz")
      ->capture_default_str();
  timing.add_option("--profile", time.profile, "summary, listing or json");

  CalibrationOptions calibration;
  auto& calibrating = *app.add_subcommand("calibrate", "Compare the model with AITER's published table");
  calibrating.add_option("published", calibration.published, "A checkout of commit a83421bee6")->required();
  calibrating.add_option("current", calibration.current, "A checkout of commit e4048607")->required();
  calibrating.add_option("--cards", calibration.cards)->delimiter(',')->capture_default_str();
  calibrating.add_option("--every", calibration.every, "Take every nth shape")->check(CLI::PositiveNumber);
  auto* fit =
      calibrating.add_flag("--fit", calibration.fit, "Print the constants that fit the non-causal rows best");
  calibrating.add_flag("--rows", calibration.rows, "Print every row")->excludes(fit);

  CLI11_PARSE(app, argc, argv);
  if (calibrating.parsed()) return calibrate(calibration) ? 0 : 1;
  time_call(time);
  return 0;
}

}  // namespace
}  // namespace fattn::sim::timing

int main(int argc, char** argv) try {
  return fattn::sim::timing::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "fattn-model-aiter: %s\n", error.what());
  return 2;
}
