#include <sys/utsname.h>

#include <functional>

#include "api/handles.h"
#include "cli/commands.h"
#include "cli/info.h"
#include "cli/kernel_batch.h"
#include "harness/call.h"
#include "harness/norm_problem.h"

namespace fattn::cli {
namespace {

using harness::Case;

constexpr size_t kQuickCases = 3;

// Every length is off the tile sizes, so that the edge code runs too.
std::vector<std::pair<const char*, Case>> attention_cases() {
  return {
      {"causal, grouped heads, bf16",
       {.heads = 4, .kv_heads = 2, .head_dim = 128, .queries = {150}, .causal = true}},
      {"packed sequences, f16",
       {.dtype = FATTN_F16, .queries = {70, 1, 33}, .packed_queries = true, .packed_keys = true}},
      {"paged decode",
       {.heads = 8, .kv_heads = 2, .head_dim = 128, .queries = {1, 1}, .keys = {700, 37}, .page_size = 16}},
      {"head size 72, unaligned", {.head_dim = 72, .queries = {65}, .aligned = false}},
      {"head size 256, window, softcap",
       {.head_dim = 256, .queries = {140}, .left = 50, .right = 0, .softcap = 3}},
      {"head sizes 192 and 128",
       {.head_dim = 192, .value_dim = 128, .queries = {40}, .keys = {90}, .causal = true}},
      {"ALiBi, sinks, bias", {.queries = {45, 80}, .alibi_rank = 1, .sinks = true, .bias = FATTN_F32}},
      {"fp8 cache",
       {.queries = {1}, .keys = {200}, .page_size = 16, .cache_dtype = FATTN_F8_E4M3FN, .descales = true}},
      {"append with rotary",
       {.queries = {2, 2}, .keys = {90, 15}, .causal = true, .appended = {2, 2}, .rotary_dim = 32}},
      {"backward, causal",
       {.heads = 4, .kv_heads = 2, .head_dim = 128, .queries = {150}, .causal = true, .backward = true}},
      {"backward, packed, dropout",
       {.dtype = FATTN_F16,
        .queries = {70, 33},
        .packed_queries = true,
        .packed_keys = true,
        .dropout = 0.2f,
        .backward = true,
        .deterministic = true}},
  };
}

std::vector<std::pair<const char*, harness::NormCase>> norm_cases() {
  return {
      {"LayerNorm and its gradients", {.dtype = FATTN_F16, .hidden = 768, .bias = FATTN_F16}},
      {"RMSNorm with a residual",
       {.hidden = 4096, .rms = true, .residual = FATTN_BF16, .residual_out = FATTN_BF16}},
  };
}

struct Trial {
  std::string name;
  harness::Desc desc;
  std::function<harness::Verdict(fattn_device*)> run;
};

std::vector<Trial> trials(bool quick) {
  std::vector<Trial> all;
  for (const auto& [name, spec] : attention_cases()) {
    if (quick && all.size() == kQuickCases) return all;
    all.push_back({name, harness::Problem(spec).descriptor(),
                   [spec = spec](fattn_device* device) { return harness::check_case(device, spec); }});
  }
  for (const auto& [name, spec] : norm_cases()) {
    all.push_back({name, harness::NormProblem(spec).descriptor(),
                   [spec = spec](fattn_device* device) { return harness::NormProblem(spec).check(device); }});
  }
  return all;
}

harness::Verdict outcome_of(const Trial& trial, fattn_device* device) {
  try {
    return trial.run(device);
  } catch (const harness::Refusal& refusal) {
    return {.faults = std::string(refusal.what()) + "\n"};
  }
}

std::string operating_system() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {} {}", system.sysname, system.release, system.machine);
}

}  // namespace

bool selftest(const std::string& device_name, bool quick, bool json) {
  const harness::Device device = open_device(device_name);
  const std::vector<Trial> chosen = trials(quick);
  if (!json) {
    fmt::print("Checking {} ({}) against float64. The figure is the worst error over its bound.\n",
               device->name, device->target.name);
  }
  KernelBatch batch;
  for (const Trial& trial : chosen) batch.add_if_supported(trial.desc->descriptor, device->target);
  batch.compile_ahead();

  Json cases = Json::array();
  size_t passed = 0;
  for (const Trial& trial : chosen) {
    const harness::Verdict verdict = outcome_of(trial, device.get());
    passed += verdict.passed();
    const bool rated = verdict.worst_ratio > 0;  // only attention has a ratio when it passes
    cases.push_back({{"name", trial.name},
                     {"passed", verdict.passed()},
                     {"error_over_bound", rated ? Json(verdict.worst_ratio) : Json()},
                     {"faults", verdict.faults}});
    if (json) continue;
    fmt::print("{:<5}{:<34}{}\n{}", verdict.passed() ? "ok" : "FAIL", trial.name,
               rated ? fmt::format("{:.2f}", verdict.worst_ratio) : "", verdict.faults);
  }

  const size_t failed = chosen.size() - passed;
  if (json) {
    print_json({{"device", device->name},
                {"target", device->target.name},
                {"passed", passed},
                {"failed", failed},
                {"cases", cases},
                {"os", operating_system()},
                {"system", system_info()}});
  } else {
    fmt::print("\n{:<14}{}\n", "system", operating_system());
    print_system_info(system_info());
    fmt::print("\n{} passed, {} failed\n", passed, failed);
  }
  return failed == 0;
}

}  // namespace fattn::cli
