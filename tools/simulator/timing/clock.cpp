#include "timing/clock.h"

#include <cstdio>
#include <cstdlib>

#include "timing/scout.h"

namespace fattn::sim::timing {
namespace {

// A launch this small may be filling a table that steers the next, so it always runs whole.
constexpr double kSmallLaunchSteps = 1e6;

std::optional<Detail> wanted_detail() {
  const char* value = std::getenv("FATTN_SIM_PROFILE");
  return value != nullptr ? std::optional(detail_named(value)) : std::nullopt;
}

}  // namespace

Clock::Clock()
    : samples_(environment_number("FATTN_SIM_SAMPLE", 0).value_or(0) != 0),
      detail_(wanted_detail()),
      running_(samples_ || detail_) {}

double Clock::run(const Launch& launch, const Card& card, const Options& options) {
  if (!running_) {
    sim::run(launch, options);
    return 0;
  }
  const std::tuple key(launch.kernel, launch.grid, launch.block, launch.dynamic_lds_bytes, launch.arguments);
  if (const auto found = known_.find(key); found != known_.end()) {
    if (found->second.completed) sim::run(launch, options);
    return found->second.seconds;
  }
  const Recording recording = record(launch, card, options);
  const bool completes = !samples_ || recording.total_steps() < kSmallLaunchSteps;
  if (completes) {
    Options rest = options;
    rest.workgroups = recording.unsampled();
    sim::run(launch, rest);
  } else if (Scout scout(launch, Scout::Goal::kTables); scout.has_accesses()) {
    for (const u64 workgroup : recording.unsampled()) scout.follow(workgroup);
  }
  const Estimate result = estimate(launch, recording, card);
  if (detail_) {
    std::fflush(stdout);
    std::fputs(profile(launch, card, recording, result, *detail_).c_str(), stderr);
  }
  known_[key] = {result.seconds, completes};
  return result.seconds;
}

std::string Clock::notice(const Card& card) const {
  return fmt::format("times modelled on {}{}", card.label(), samples_ ? "; sampled" : "");
}

}  // namespace fattn::sim::timing
