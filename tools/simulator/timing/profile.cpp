#include "timing/profile.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "timing/banks.h"

namespace fattn::sim::timing {
namespace {

constexpr std::string_view kStallNames[kStalls] = {
    "issuing",       "matrix pipe",  "vector ALU",  "dependency", "LDS result",       "LDS queue",
    "memory result", "memory queue", "scalar load", "barrier",    "nop, branch, port"};
constexpr std::string_view kResourceNames[kResources] = {
    "matrix pipe", "vector ALU", "LDS", "vector cache", "L2", "last level", "memory", "atomics"};
constexpr std::string_view kUnitNames[] = {"unknown",        "hint",   "wait",        "barrier",
                                           "branch",         "scalar", "scalar load", "vector",
                                           "transcendental", "matrix", "LDS",         "memory"};

using Figures = std::map<std::string_view, double>;
using Stalls = std::array<double, kStalls>;

double sum_of(const Stalls& stalls) { return std::accumulate(stalls.begin(), stalls.end(), 0.0); }
double waiting(const Stalls& stalls) { return sum_of(stalls) - stalls[kIssuing]; }
double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// The largest first, down to `least`.
std::string ranked(const Figures& figures, double least, int decimals, std::string_view suffix) {
  std::vector<std::pair<std::string_view, double>> sorted(figures.begin(), figures.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  for (const auto& [name, value] : sorted) {
    if (value >= least)
      text += fmt::format("{}{} {:.{}f}{}", text.empty() ? "" : ", ", name, value, decimals, suffix);
  }
  return text;
}

std::string percentages(std::span<const double> values, std::span<const std::string_view> names,
                        double whole) {
  Figures figures;
  for (size_t i = 0; i < values.size(); ++i) figures[names[i]] = 100 * ratio(values[i], whole);
  return ranked(figures, 0.5, 0, "%");
}

// The instructions that run at least a third as often as the one in which the median cycle is spent.
struct HotLoop {
  explicit HotLoop(const Estimate& estimate) {
    std::vector<size_t> order(estimate.tallies.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return estimate.tallies[i].executed; });
    for (const Stalls& each : estimate.stalls) all_cycles += sum_of(each);
    double below = 0;
    for (const size_t i : order) {
      if (2 * below < all_cycles) trips = estimate.tallies[i].executed;
      below += sum_of(estimate.stalls[i]);
    }
    for (size_t i = 0; i < order.size(); ++i) {
      const Tally& tally = estimate.tallies[i];
      const bool hot = 3 * tally.executed >= trips;
      for (int stall = 0; stall < kStalls; ++stall)
        (hot ? stalls : other_stalls)[stall] += estimate.stalls[i][stall];
      if (!hot) continue;
      instructions.push_back(i);
      lds_cycles += tally.lds_cycles;
      conflict_cycles += tally.conflict_cycles;
    }
  }

  std::vector<size_t> instructions;
  double trips = 0;  // of all waves
  double all_cycles = 0, lds_cycles = 0, conflict_cycles = 0;
  Stalls stalls{}, other_stalls{};
};

std::string describe_instruction(const Instruction& instruction, const Tally& tally, const Stalls& stalls,
                                 double trips) {
  const auto* worst = std::max_element(stalls.begin() + 1, stalls.end());
  const bool stalled = waiting(stalls) >= 0.05 * trips;
  return fmt::format("    {:>#7x} {:>7} {:<17} {}{}\n", instruction.offset,
                     stalled ? fmt::format("{:.1f}", waiting(stalls) / trips) : "",
                     stalled ? kStallNames[worst - stalls.begin()] : "", instruction.text,
                     tally.conflict_cycles > 0
                         ? fmt::format("  [{:.1f}-way conflict]",
                                       tally.lds_cycles / (tally.lds_cycles - tally.conflict_cycles))
                         : "");
}

std::string describe_loop(const Kernel& kernel, const Card& card, const Estimate& estimate,
                          const HotLoop& loop, Detail detail) {
  const std::vector<Instruction>& program = kernel.program().instructions;
  const std::vector<Cost> costs = costs_of(kernel, card);
  Figures units;
  Figures mnemonics;
  double matrix_cycles = 0;
  double vector_cycles = 0;
  for (const size_t i : loop.instructions) {
    const double count = estimate.tallies[i].executed / loop.trips;
    units[kUnitNames[static_cast<int>(program[i].unit)]] += count;
    mnemonics[program[i].mnemonic] += count;
    if (costs[i].kind == Cost::Kind::kMatrix) matrix_cycles += count * costs[i].pipe;
    if (costs[i].kind < Cost::Kind::kMatrix) vector_cycles += count * costs[i].issue;
  }
  std::string text = fmt::format(
      "  hot loop   {:.0f}% of wave time. One trip of one wave takes {:.0f} cycles and needs {:.0f} of "
      "matrix pipe, {:.0f} of other vector work, {:.0f} of LDS\n"
      "    mix        {}\n    opcodes    {}\n    conflicts  {:.1f}% of LDS cycles{}\n    wave time  {}\n  "
      "elsewhere    {}\n"
      "  cycles stalled in a trip, by instruction\n",
      100 * sum_of(loop.stalls) / loop.all_cycles, sum_of(loop.stalls) / loop.trips, matrix_cycles,
      vector_cycles, loop.lds_cycles / loop.trips, ranked(units, 0.5, 0, ""), ranked(mnemonics, 2.5, 0, ""),
      100 * ratio(loop.conflict_cycles, loop.lds_cycles),
      phases_known(kernel.object->target().family) ? "" : " (this target's phases are assumed)",
      percentages(loop.stalls, kStallNames, sum_of(loop.stalls)),
      percentages(loop.other_stalls, kStallNames, sum_of(loop.other_stalls)));

  std::vector<size_t> shown = loop.instructions;
  if (detail != Detail::kListing) {
    std::ranges::stable_sort(shown, std::greater(), [&](size_t i) { return waiting(estimate.stalls[i]); });
    shown.resize(std::min<size_t>(shown.size(), 6));
  }
  for (const size_t i : shown)
    text += describe_instruction(program[i], estimate.tallies[i], estimate.stalls[i], loop.trips);
  return text;
}

}  // namespace

Detail detail_named(std::string_view name) {
  if (name == "summary") return Detail::kSummary;
  if (name == "listing") return Detail::kListing;
  if (name == "json") return Detail::kJson;
  fail("the profile is '{}', but must be summary, listing or json", name);
}

std::string profile(const Launch& launch, const Card& card, const Recording& recording,
                    const Estimate& estimate, Detail detail) {
  const Kernel& kernel = *launch.kernel;
  const HotLoop loop(estimate);
  if (detail == Detail::kJson) {
    return fmt::format(
        R"({{"kernel": "{}", "card": "{}", "modelled_us": {}, "ghz": {}, "peak_tflops": {}, "memory_gbps": {}, "vgprs": {}, "scratch_bytes": {}, "matrix_share": {}, "conflict_share": {}, "phases_known": {}}})"
        "\n",
        kernel.name, card.label(), 1e6 * estimate.seconds, estimate.ghz,
        card.flops_per_cycle() * estimate.ghz / 1e3, card.memory_gbps, kernel.vgprs, kernel.scratch_bytes,
        estimate.busy[kMatrixPipe], ratio(loop.conflict_cycles, loop.lds_cycles),
        phases_known(card.target().family));
  }
  const Occupancy occupancy = occupancy_of(launch);
  return fmt::format(
             "{} for {}: {:.1f} us modelled ({}, {:.2f} GHz)\n"
             "  kernel     {} VGPRs, {} AGPRs, {} SGPRs, {} bytes of scratch, {} of LDS\n"
             "  grid       {} workgroups of {} waves, {} sampled{}; a unit holds {} (limit: {}) and runs {}; "
             "units occupied {:.0f}%\n"
             "  busy       {}\n",
             kernel.name, card.processor, 1e6 * estimate.seconds, card.label(), estimate.ghz, kernel.vgprs,
             kernel.agprs, kernel.sgprs, kernel.scratch_bytes, launch.lds_bytes(), launch.workgroups(),
             occupancy.waves, recording.samples.size(), recording.scouted ? "" : " blindly",
             occupancy.workgroups, occupancy.limit, estimate.crowd, 100 * estimate.occupied,
             percentages(estimate.busy, kResourceNames, 1)) +
         describe_loop(kernel, card, estimate, loop, detail);
}

}  // namespace fattn::sim::timing
