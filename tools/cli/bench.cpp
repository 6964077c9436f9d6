#include <algorithm>
#include <charconv>

#include "api/handles.h"
#include "api/tuning.h"
#include "cli/info.h"
#include "cli/kernel_batch.h"
#include "cli/stopwatch.h"
#include "cli/workload_data.h"
#include "runtime/card.h"

namespace fattn::cli {
namespace {

using harness::succeed;

constexpr int kPlannersChoice = -1;

struct Measurement {
  int candidate;
  double seconds = 0;
  std::optional<double> error;
  std::string plan, fault;
};

std::vector<int> candidates_of(fattn_device* device, const Workload& workload,
                               const std::vector<std::string>& words) {
  const auto exists = [&](int candidate) {
    return fattn_supported(device, workload.describe(candidate).get()) == FATTN_OK;
  };
  std::vector<int> candidates;
  for (const std::string& word : words) {
    int number = kPlannersChoice;
    if (word == "all") {
      for (number = 0; exists(number); ++number) candidates.push_back(number);
      if (number == 0) candidates.push_back(kPlannersChoice);  // planning it gives the reason
      continue;
    }
    const char* end = std::from_chars(word.data(), word.data() + word.size(), number).ptr;
    require(word == "auto" || (number >= 0 && *end == '\0'),
            "--candidates has \"{}\"; use auto, all or a number", word);
    candidates.push_back(number);
  }
  return candidates;
}

// Measures candidates of workloads, and prints a row for each.
class Session {
 public:
  Session(const TimingOptions& options, std::vector<std::string> candidates, bool json)
      : workloads_(chosen_workloads(options)),
        device_(open_device(options.device)),
        stopwatch_(device()),
        candidates_(std::move(candidates)),
        repeats_(options.repeats),
        json_(json) {
    KernelBatch batch;
    for (const Workload& workload : workloads_) {
      for (const int candidate : candidates_of(device(), workload, candidates_)) {
        batch.add_if_supported(workload.describe(candidate)->descriptor, device_->target);
      }
    }
    batch.compile_ahead();
    const std::string product = device_->card ? device_->card->facts().product : "host";
    // Our simulator says so in the device's name when it runs only some workgroups.
    checks_results_ = !product.ends_with("; sampled");
    report = {{"device", device_->name}, {"product", product},  {"target", device_->target.name},
              {"dtype", options.dtype},  {"repeats", repeats_}, {"results", Json::array()}};
    if (json) return;
    fmt::print("{} ({}, {}), {}, median of {}\n", device_->name, product, device_->target.name, options.dtype,
               repeats_);
    fmt::print("{:<24} {:>4} {:>10} {:>8} {:>7} {:>8}  {}\n", "workload", "tile", "us", "TFLOP/s", "GB/s",
               "error", "plan");
  }

  fattn_device* device() const { return device_.get(); }
  const std::vector<Workload>& workloads() const { return workloads_; }

  std::vector<Measurement> measure(const Workload& workload) {
    std::vector<Measurement> measurements;
    std::optional<WorkloadData> data;
    for (const int candidate : candidates_of(device(), workload, candidates_)) {
      Measurement& measurement = measurements.emplace_back(Measurement{candidate});
      try {
        const harness::Plan plan = harness::make_plan(device(), workload.describe(candidate).get());
        if (!data) data.emplace(device(), workload);
        run(workload, *data, plan.get(), measurement);
      } catch (const harness::Refusal& refusal) {
        measurement.fault = refusal.what();
      }
      add_row(workload, measurement);
    }
    return measurements;
  }

  bool finish() const {
    if (json_) print_json(report);
    return succeeded_;
  }

  Json report;

 private:
  void run(const Workload& workload, const WorkloadData& data, const fattn_plan* plan,
           Measurement& result) const {
    const bool backward = workload.layer.backward;
    const harness::Buffer workspace(
        device(), std::max(fattn_plan_workspace_size(plan), fattn_plan_backward_workspace_size(plan)));
    const auto pass = [&](bool is_backward) {
      return [&, execute = is_backward ? fattn_execute_backward : fattn_execute,
              tensors = data.arguments(is_backward)] {
        succeed(execute(plan, tensors.data(), tensors.size(), workspace.data(), workspace.size(), nullptr));
      };
    };
    data.poison_samples();
    if (backward) pass(false)();
    pass(backward)();
    result.seconds = stopwatch_.median_seconds(repeats_, pass(backward));
    result.plan = fattn_plan_describe(plan);
    if (!checks_results_) return;
    result.error = data.relative_error();
    // Right results are near one unit roundoff; the floor allows for f32 sums over long rows.
    const double limit = std::max(4 * harness::unit_roundoff(workload.dtype), 1e-4);
    if (!(*result.error <= limit))
      result.fault = fmt::format("wrong result: the error may reach {:.1e}", limit);
  }

  void add_row(const Workload& workload, const Measurement& m) {
    succeeded_ &= m.fault.empty();
    const double tflops = workload.flops() / m.seconds / 1e12, gigabytes = workload.bytes() / m.seconds / 1e9;
    const std::string tile = m.candidate == kPlannersChoice ? "auto" : std::to_string(m.candidate);
    Json row = {{"workload", workload.name}, {"candidate", m.candidate}, {"tokens", workload.total_keys()}};
    if (m.seconds > 0) {
      row.update({{"us", m.seconds * 1e6}, {"tflops", tflops}, {"gbps", gigabytes}, {"plan", m.plan}});
    }
    if (m.error) row["error"] = *m.error;
    if (!m.fault.empty()) row["fault"] = m.fault;
    report["results"].push_back(row);
    if (json_) return;
    const std::string figures =
        m.seconds > 0 ? fmt::format("{:>10.1f} {:>8.4g} {:>7.0f} {:>8}", m.seconds * 1e6, tflops, gigabytes,
                                    m.error ? fmt::format("{:.1e}", *m.error) : "-")
                      : "";
    const size_t choice = m.plan.find('\n') + 1;  // the first line repeats the shape
    fmt::print(
        "{:<24} {:>4} {}  {}\n", workload.name, tile, figures,
        m.fault.empty() ? m.plan.substr(choice, m.plan.find('\n', choice) - choice) : "FAILED: " + m.fault);
  }

  std::vector<Workload> workloads_;
  harness::Device device_;
  Stopwatch stopwatch_;
  std::vector<std::string> candidates_;
  int repeats_;
  bool json_, succeeded_ = true, checks_results_ = true;
};

}  // namespace

bool bench(const TimingOptions& options, bool json) {
  Session session(options, options.candidates, json);
  for (const Workload& workload : session.workloads()) session.measure(workload);
  return session.finish();
}

bool tune(const TimingOptions& options, bool json) {
  const DiskCache cache = writable_cache();
  Session session(options, {"all"}, json);
  require(session.device()->card != nullptr, "the CPU has no tile choices to tune; name a GPU with --device");
  session.report["winners"] = Json::object();
  for (const Workload& workload : session.workloads()) {
    std::vector<Measurement> measurements = session.measure(workload);
    std::erase_if(measurements, [](const Measurement& m) { return !m.fault.empty(); });
    if (measurements.empty()) continue;
    const int winner = std::ranges::min(measurements, {}, &Measurement::seconds).candidate;
    store_tuned_candidate(cache, workload.describe(kPlannersChoice)->descriptor, session.device()->target,
                          winner);
    session.report["winners"][workload.name] = winner;
    if (!json) fmt::print("{:<24} {:>4} is kept\n", workload.name, winner);
  }
  return session.finish();
}

}  // namespace fattn::cli
