#include "support.h"

#include <fmt/format.h>

#include <algorithm>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <cmath>
#include <cstdlib>

#include "harness/random.h"
#include "harness/roles.h"

namespace fattn::harness {

fattn_device* test_device() {
  static const Device device = open_device(std::getenv("FATTN_TEST_DEVICE"));
  return device.get();
}

int setting(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : otherwise;
}

Case configured(Case c) {
  c.portable |= setting("FATTN_TEST_PORTABLE", 0) != 0;
  const int candidate = setting("FATTN_TEST_CANDIDATE", -1);
  if (candidate < 0 || c.candidate >= 0) return c;
  c.candidate = candidate;
  if (fattn_supported(test_device(), Problem(c).descriptor().get()) == FATTN_UNSUPPORTED)
    SKIP(fattn_last_error());
  return c;
}

void report(const Verdict& verdict) {
  if (verdict.passed()) {
    SUCCEED();
  } else {
    FAIL_CHECK(verdict.faults);
  }
}

namespace {

void check_and_report(const Case& c, const Visit& prepare, const Visit& inspect, bool pools_drift) {
  const std::string text = to_string(c);
  const auto number = static_cast<int>(std::hash<std::string>()(text) % 1000000);
  if (setting("FATTN_TEST_CASE", number) != number) return;
  INFO(fmt::format("to run this case alone: FATTN_TEST_CASE={} fattn_tests \"{}\"", number,
                   Catch::getResultCapture().getCurrentTestName()));
  Problem problem(configured(c));
  if (prepare) prepare(problem);
  try {
    Call call(test_device(), problem);
    call.run();
    const Verdict verdict = pools_drift ? call.pooled_verdict() : call.verdict();
    if (setting("FATTN_TEST_VERBOSE", 0) != 0)
      fmt::print("{:.2f} of the bound: {}\n", verdict.worst_ratio, text);
    report(verdict);
  } catch (const Refusal& refusal) {
    FAIL_CHECK(refusal.what() << "\ncase: " << text);
    return;
  }
  INFO("case: " << text);
  if (inspect) inspect(problem);
}

}  // namespace

void check(const Case& c, const Visit& prepare, const Visit& inspect) {
  check_and_report(c, prepare, inspect, false);
}
void check_drawn(const Case& c) { check_and_report(c, {}, {}, true); }

void average_key_index(Problem& problem) {
  problem.fill(FATTN_Q, 0);
  problem.fill(FATTN_V, [](Position at) { return at.row; });
}

void show_few_keys(Problem& problem) {
  Random random({});
  const bool mask = problem.has(FATTN_MASK);
  const double hidden = mask ? 0 : -kInfinity;
  problem[mask ? FATTN_MASK : FATTN_BIAS].fill(
      [&](const Index&) { return random.chance(0.001) ? 1 : hidden; });
}

std::vector<uint64_t> result_bits(const Case& c, fattn_role role) {
  Problem problem(configured(c));
  Call call(test_device(), problem);
  call.run();
  report(call.verdict());
  return problem[role].all_bits();
}

void check_repeats(const Case& c, const std::vector<fattn_role>& roles, int runs) {
  Problem problem(configured(c));
  Call call(test_device(), problem);
  std::map<fattn_role, std::vector<uint64_t>> first;
  for (int run = 0; run < runs; ++run) {
    call.run();
    for (const fattn_role role : roles) {
      const std::vector<uint64_t> bits = problem[role].all_bits();
      INFO(name_of(role) << " in run " << run << " of " << to_string(c));
      REQUIRE((first.try_emplace(role, bits).first->second == bits));
    }
  }
  report(call.verdict());
}

fattn_tensor& argument(std::vector<fattn_tensor>& tensors, fattn_role role) {
  return tensors.at(std::ranges::find(tensors, role, &fattn_tensor::role) - tensors.begin());
}

fattn_status execute(const Call& call, const std::vector<fattn_tensor>& tensors) {
  const Buffer& workspace = call.workspace();
  return fattn_execute(call.plan(), tensors.data(), tensors.size(), workspace.data(), workspace.size(),
                       nullptr);
}

void check_rows(const Problem& problem, fattn_role role, int sequence, const std::vector<double>& values,
                double tolerance) {
  const Tensor& tensor = problem[role];
  const Sequence s = problem.sequence(sequence);
  const int64_t heads = tensor.extent(role == FATTN_LSE ? 1 : 2), channels = tensor.extent(3);
  for (int64_t n = 0; n < std::ssize(values) * heads * channels; ++n) {
    const Position at{sequence, static_cast<int>(n / channels / heads),
                      static_cast<int>(n / channels % heads), static_cast<int>(n % channels)};
    const double value = problem.get(role, s, at), expected = values[at.row];
    if (value == expected || std::abs(value - expected) <= tolerance) continue;
    FAIL_CHECK(fmt::format("{} of sequence {}, row {}, head {}, channel {} is {}; expected {}", name_of(role),
                           sequence, at.row, at.head, at.channel, value, expected));
    return;
  }
  SUCCEED();
}

void check_refusal(fattn_status actual, fattn_status status, const std::vector<std::string>& words) {
  const std::string message = actual == FATTN_OK ? "" : fattn_last_error();
  INFO("message: " << message);
  CHECK(actual == status);
  for (const std::string& word : words) {
    INFO("wanted: " << word);
    CHECK(message.find(word) != std::string::npos);
  }
}

}  // namespace fattn::harness
