#include "timing/model.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "timing/grid.h"
#include "timing/scout.h"

namespace fattn::sim::timing {
namespace {

constexpr u64 kMostScouted = 16384;
constexpr u64 kFewestScouted = 32, kEffortIfAlike = 500'000;
constexpr double kAlike = 0.98;  // the ratio of lengths
constexpr double kSampledSteps = 1.5e6;
constexpr double kFewestSamples = 4, kMostSamples = 24;
constexpr u64 kSteadySteps = 400'000;  // how long short workgroups are repeated for

// Workgroups beyond those scouted take the length of the last before them that was.
std::optional<std::vector<u32>> scout_lengths(const Launch& launch) {
  std::vector<u64> order(launch.workgroups());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(1));  // NOLINT(cert-msc*): must repeat
  Scout scout(launch, Scout::Goal::kLength);
  std::vector<u32> lengths(order.size());
  u32 shortest = UINT32_MAX;
  u32 longest = 0;
  for (u64 scouted = 0, effort = 0; scouted < std::min<u64>(order.size(), kMostScouted); ++scouted) {
    if (scouted >= kFewestScouted && effort > kEffortIfAlike && shortest > kAlike * longest) break;
    const auto path = scout.follow(order[scouted]);
    if (!path) return std::nullopt;
    lengths[order[scouted]] = path->length;
    shortest = std::min(shortest, path->length);
    longest = std::max(longest, path->length);
    effort += path->effort;
  }
  u32 last = lengths[order[0]];
  for (u32& length : lengths) last = length = length != 0 ? length : last;
  return lengths;
}

// The shortest, the longest, and between them one for each equal part of the work.
std::vector<u64> choose_samples(const Launch& launch, const Recording& recording) {
  const std::vector<u32>& lengths = recording.lengths;
  std::vector<u64> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(2));  // NOLINT(cert-msc*): must repeat
  std::ranges::stable_sort(order, {}, [&](u64 workgroup) { return lengths[workgroup]; });
  const double longest = lengths[order.back()];
  const double affordable = kSampledSteps / (longest * occupancy_of(launch).waves);
  const bool alike = recording.scouted && lengths[order.front()] > kAlike * longest;
  const int count = static_cast<int>(alike ? std::clamp(affordable / 2, 1.0, kFewestSamples)
                                           : std::clamp(affordable, kFewestSamples, kMostSamples));

  const double total = std::accumulate(lengths.begin(), lengths.end(), 0.0);
  std::vector<u64> samples;
  if (!alike) samples.push_back(order.front());
  double sum = 0;
  int parts = 0;
  for (const u64 workgroup : order) {
    sum += lengths[workgroup];
    if (sum * count < total * (parts + 1)) continue;
    parts = static_cast<int>(sum * count / total);
    if (samples.empty() || samples.back() != workgroup) samples.push_back(workgroup);
  }
  return samples;
}

// Gives every workgroup a blend of the samples nearest to it in length.
class Blend {
 public:
  explicit Blend(const Recording& recording) {
    for (size_t i = 0; i < recording.samples.size(); ++i)
      by_length_[recording.lengths[recording.samples[i].workgroup]].push_back(i);
  }

  template <class Visit>
  void for_each_sample(u32 length, Visit visit) const {
    const auto above = by_length_.lower_bound(length);
    const auto share_out = [&](const auto& entry, double weight) {
      for (const size_t sample : entry.second)
        visit(sample, weight / static_cast<double>(entry.second.size()));
    };
    if (above == by_length_.end()) return share_out(*by_length_.rbegin(), 1);
    if (above == by_length_.begin() || above->first == length) return share_out(*above, 1);
    const auto below = std::prev(above);
    const double upper = static_cast<double>(length - below->first) / (above->first - below->first);
    share_out(*above, upper);
    share_out(*below, 1 - upper);
  }

 private:
  std::map<u32, std::vector<size_t>> by_length_;
};

// How many workgroups each sample stands for.
std::vector<double> weights_of(const Recording& recording) {
  const Blend blend(recording);
  std::vector<double> weights(recording.samples.size());
  for (const u32 length : recording.lengths)
    blend.for_each_sample(length, [&](size_t sample, double weight) { weights[sample] += weight; });
  return weights;
}

MemoryShare share_of(const Card& card, double ghz, double sharers) {
  constexpr double kL1FillBytesPerCycle = 64;
  MemoryShare share{.latency = static_cast<int>(card.memory_latency_ns * ghz)};
  share.cycles_per_byte[kL2] = std::max(sharers / (card.l2_bytes_per_cycle * card.dies),
                                        1 / (kL1FillBytesPerCycle * Core(card.target()).ports));
  share.cycles_per_byte[kLastLevel] = card.last_level_gbps > 0 ? sharers * ghz / card.last_level_gbps : 0;
  share.cycles_per_byte[kMemory] = sharers * ghz / card.memory_gbps;
  share.cycles_per_byte[kAtomics] = sharers * ghz / card.atomic_gbps;
  return share;
}

class Estimator {
 public:
  Estimator(const Launch& launch, const Recording& recording, const Card& card)
      : launch_(launch),
        recording_(recording),
        card_(card),
        costs_(costs_of(*launch.kernel, card)),
        weights_(weights_of(recording)),
        occupancy_(occupancy_of(launch)) {
    // As many workgroups of the greatest length would do the same work.
    const double parallel =
        recording.total_steps() /
        static_cast<double>(std::ranges::max_element(recording.samples, {}, &Trace::steps)->steps);
    sharers_ = std::min<double>(parallel, card.units);
    crowd_ = std::clamp(static_cast<int>(std::ceil(parallel / card.units - 0.01)), 1, occupancy_.workgroups);
    streams_ = parallel > 2.0 * card.units * occupancy_.workgroups;
  }

  // The matrix pipes' busy share before units run out of work. The power limit acts at once, so an idle tail
  // earns no faster clock for the time before it.
  double matrix_load(double ghz) const {
    const Estimate rough = at(ghz, true);
    return rough.busy[kMatrixPipe] * std::max(sharers_ / card_.units / rough.occupied, 1.0);
  }

  // A rough estimate times only the longest sample, and scales it.
  Estimate at(double ghz, bool rough) const {
    const MemoryShare share = share_of(card_, ghz, sharers_);
    const std::vector<Trace>& samples = recording_.samples;
    Estimate result{.ghz = ghz, .crowd = crowd_};
    result.tallies.resize(costs_.size());
    result.stalls.resize(costs_.size());
    std::vector<Duration> durations(samples.size());
    Usage usage;
    double alone = 0;
    for (size_t i = samples.size(); i-- > 0;) {
      const Trace& timed = rough ? samples.back() : samples[i];
      if (&timed == &samples[i]) {
        const int rounds =
            streams_ && crowd_ > 1
                ? static_cast<int>(std::clamp<u64>(kSteadySteps / (timed.steps * crowd_), 1, 8))
                : 0;
        usage = run_pipeline({timed, costs_, recording_.misses, *launch_.kernel, crowd_, rounds}, share);
        alone = crowd_ == 1
                    ? usage.cycles
                    : run_pipeline({timed, costs_, recording_.misses, *launch_.kernel, 1, 0}, share).cycles;
      }
      const double scale = static_cast<double>(samples[i].steps) / static_cast<double>(timed.steps);
      durations[i] = {alone * scale, std::max(alone, usage.cycles) * scale};
      add(result, timed, usage, weights_[i] * scale);
    }
    spread(result, durations);
    return result;
  }

 private:
  static void add(Estimate& result, const Trace& trace, const Usage& usage, double weight) {
    for (int resource = 0; resource < kResources; ++resource)
      result.busy[resource] += weight * usage.busy[resource];
    for (size_t i = 0; i < trace.tallies.size(); ++i) {
      result.tallies[i].executed += weight * trace.tallies[i].executed;
      result.tallies[i].lds_cycles += weight * trace.tallies[i].lds_cycles;
      result.tallies[i].conflict_cycles += weight * trace.tallies[i].conflict_cycles;
      for (int stall = 0; stall < kStalls; ++stall)
        result.stalls[i][stall] += weight * usage.stalls[i][stall];
    }
  }

  void spread(Estimate& result, const std::vector<Duration>& of_samples) const {
    const Blend blend(recording_);
    std::vector<Duration> durations;
    for (const u32 length : recording_.lengths) {
      Duration& duration = durations.emplace_back();
      blend.for_each_sample(length, [&](size_t sample, double weight) {
        duration.alone += weight * of_samples[sample].alone;
        duration.crowded += weight * of_samples[sample].crowded;
      });
    }
    // A die starts one wave a cycle.
    const Schedule schedule = schedule_grid(
        card_, {occupancy_.workgroups, crowd_, static_cast<double>(occupancy_.waves)}, durations);
    result.cycles = schedule.end;
    for (int resource = 0; resource < kResources; ++resource) {
      result.busy[resource] /= resource > kL2 ? sharers_ : card_.units;
      result.cycles = std::max(result.cycles, result.busy[resource]);
    }
    for (double& busy : result.busy) busy /= result.cycles;
    result.occupied = schedule.busy / card_.units / result.cycles;
    result.seconds = 1e-6 * card_.launch_us + 1e-9 * result.cycles / result.ghz;
  }

  const Launch& launch_;
  const Recording& recording_;
  const Card& card_;
  std::vector<Cost> costs_;
  std::vector<double> weights_;
  Occupancy occupancy_;
  double sharers_;  // the units that draw on the memory system at a time
  int crowd_;
  bool streams_;  // whether workgroups mostly start at different times
};

}  // namespace

std::vector<u64> Recording::unsampled() const {
  std::vector<u64> rest(lengths.size());
  std::iota(rest.begin(), rest.end(), 0);
  std::erase_if(rest,
                [&](u64 workgroup) { return std::ranges::count(samples, workgroup, &Trace::workgroup) > 0; });
  return rest;
}

double Recording::total_steps() const {
  const std::vector<double> weights = weights_of(*this);
  double steps = 0;
  for (size_t i = 0; i < samples.size(); ++i) steps += weights[i] * static_cast<double>(samples[i].steps);
  return steps;
}

Recording record(const Launch& launch, const Card& card, const Options& options) {
  if (const auto problem = launch_problem(launch)) fail("{}: {}", launch.kernel->name, *problem);
  const auto lengths = scout_lengths(launch);
  Recording recording{.lengths = lengths.value_or(std::vector<u32>(launch.workgroups(), 1)),
                      .scouted = lengths.has_value()};
  recording.misses = find_misses(launch, card, recording.lengths);
  recording.samples = trace_workgroups(launch, options, choose_samples(launch, recording));
  return recording;
}

Estimate estimate(const Launch& launch, const Recording& recording, const Card& card) {
  const Estimator estimator(launch, recording, card);
  // The clock follows the matrix load, which depends on the clock only as far as memory is the limit.
  double ghz = card.boost_ghz;
  for (int round = 0; round < 4 && card.loaded_ghz < card.boost_ghz; ++round) {
    const double before = std::exchange(ghz, card.sustained_ghz(estimator.matrix_load(ghz)));
    if (std::abs(ghz / before - 1) < 0.02) break;
  }
  return estimator.at(ghz, false);
}

double streaming_seconds(const Card& card, u64 bytes) {
  return 1e-6 * card.launch_us + 1e-9 * static_cast<double>(bytes) / card.memory_gbps;
}

}  // namespace fattn::sim::timing
