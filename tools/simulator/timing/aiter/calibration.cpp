#include "timing/aiter/calibration.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <valarray>

namespace fattn::sim::timing {
namespace {

constexpr std::string_view kColumns[] = {"MI308X", "MI300X", "MI355X"};
constexpr std::string_view kPassNames[] = {"forward", "backward, 16-bit atomics", "backward, 32-bit atomics"};
constexpr double kAllowedMedian = 0.1;

struct Row {
  Problem problem;
  double seconds;
};

// Each is a third or more below its neighbours in the table.
bool is_outlier(const Card& card, const Problem& problem) {
  const aiter::Shape& s = problem.shape;
  if (problem.pass != Pass::kBackward32 || !s.causal || s.heads != 32) return false;
  return (card.name == "MI300X" && s.batch == 1 && s.length == 10240) ||
         (card.name == "MI355X" && s.batch == 4 && s.length == 2048);
}

// A line has the shape in seven cells, then TFLOP/s for each pass and, within that, each card.
std::vector<Row> read_table(const CalibrationOptions& options, const Card& card) {
  const std::string path = options.published + "/op_tests/cpp/mha/README.md";
  const size_t column = std::ranges::find(kColumns, card.name) - kColumns;
  if (column == std::size(kColumns))
    fail("AITER's table has MI300X, MI355X and MI308X, but not {}", card.name);
  std::ifstream file(path);
  std::vector<Row> rows;
  int shapes = 0;
  for (std::string line; std::getline(file, line);) {
    std::ranges::replace(line, '|', ' ');
    std::istringstream cells(line);
    aiter::Shape s{};
    u32 ignored = 0;
    std::array<std::array<double, 3>, 3> tflops{};
    cells >> s.batch >> s.heads >> s.kv_heads >> s.length >> ignored >> ignored >> s.causal;
    for (auto& pass : tflops) cells >> pass[0] >> pass[1] >> pass[2];
    if (!cells || shapes++ % options.every != 0) continue;
    const double product =
        2.0 * s.batch * s.heads * s.length * s.length * aiter::kHeadDim / (s.causal ? 2 : 1);
    for (const Pass pass : {Pass::kForward, Pass::kBackward16, Pass::kBackward32}) {
      // The roundings are those of the sample commands beside the table.
      const bool forward = pass == Pass::kForward;
      const Problem problem{s, pass, forward ? "rtna" : "rtz"};
      if (!is_outlier(card, problem))
        rows.push_back(
            {problem, (forward ? 2 : 5) * product / (1e12 * tflops[static_cast<int>(pass)][column])});
    }
  }
  if (rows.empty()) fail("{} has no table with three cards; commit a83421bee6 has one", path);
  return rows;
}

constexpr double Card::* kFitted[] = {&Card::loaded_ghz, &Card::knee, &Card::atomic_gbps, &Card::launch_us};
using Errors = std::valarray<double>;

// The steps that take a linear model's errors to their least squares, found one at a time. The damping holds
// a constant that the rows say little about.
std::vector<double> solve(Errors errors, const std::vector<Errors>& slopes) {
  constexpr double kDamping = 2e-3;
  std::vector<double> steps(slopes.size());
  for (size_t turn = 0; turn < 200 * slopes.size(); ++turn) {
    const size_t i = turn % slopes.size();
    const double change =
        -((slopes[i] * errors).sum() + kDamping * steps[i]) / ((slopes[i] * slopes[i]).sum() + kDamping);
    errors += change * slopes[i];
    steps[i] += change;
  }
  return steps;
}

// Gauss-Newton, in the logarithms of both the times and the constants.
void fit(Card& card, const std::vector<Row>& rows, Checkout& published, Checkout& current) {
  constexpr double kProbe = 0.1, kLongestStep = 0.5;
  std::vector<std::pair<Call, double>> calls;
  for (const Row& row : rows) {
    if (!row.problem.shape.causal)
      calls.emplace_back(Call(card, row.problem, published, current), row.seconds);
  }
  const auto errors_with = [&](const Card& trial) {
    Errors errors(calls.size());
    for (size_t i = 0; i < calls.size(); ++i)
      errors[i] = std::log(calls[i].first.seconds(trial) / calls[i].second);
    return errors;
  };
  for (int round = 0; round < 3; ++round) {
    const Errors errors = errors_with(card);
    std::vector<Errors> slopes;
    for (double Card::* constant : kFitted) {
      Card probed = card;
      probed.*constant *= std::exp(-kProbe);
      slopes.emplace_back((errors - errors_with(probed)) / kProbe);
    }
    const std::vector<double> steps = solve(errors, slopes);
    for (size_t i = 0; i < steps.size(); ++i)
      card.*kFitted[i] *= std::exp(std::clamp(steps[i], -kLongestStep, kLongestStep));
    fmt::print("{}: loaded clock {:.3f} GHz, knee {:.2f}, atomics {:.0f} GB/s, launch {:.1f} us\n", card.name,
               card.loaded_ghz, card.knee, card.atomic_gbps, card.launch_us);
    std::fflush(stdout);
  }
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

bool report(const Card& card, const std::vector<Row>& rows, Checkout& published, Checkout& current,
            bool prints_rows) {
  std::map<std::pair<Pass, bool>, std::vector<double>> errors;
  for (const auto& [problem, seconds] : rows) {
    const aiter::Shape& s = problem.shape;
    const double modelled = Call(card, problem, published, current).seconds(card);
    errors[{problem.pass, s.causal}].push_back(modelled / seconds - 1);
    if (!prints_rows) continue;
    fmt::print(
        "{} {:<24} batch {} heads {}/{} length {:<5} {:<10} published {:>8.1f} us, modelled {:>8.1f} us, "
        "{:+.1f}%\n",
        card.name, kPassNames[static_cast<int>(problem.pass)], s.batch, s.heads, s.kv_heads, s.length,
        s.causal ? "causal" : "non-causal", 1e6 * seconds, 1e6 * modelled, 100 * (modelled / seconds - 1));
  }
  bool within = true;
  for (auto& [group, values] : errors) {
    const double bias = quantile(values, 0.5);
    for (double& value : values) value = std::abs(value);
    within &= quantile(values, 0.5) <= kAllowedMedian;
    fmt::print("| {} | {} | {} | {} | {:.1f}% | {:.1f}% | {:+.1f}% |\n", card.name,
               kPassNames[static_cast<int>(group.first)], group.second ? "causal" : "non-causal",
               values.size(), 100 * quantile(values, 0.5), 100 * quantile(values, 0.9), 100 * bias);
  }
  std::fflush(stdout);
  return within;
}

}  // namespace

bool calibrate(const CalibrationOptions& options) {
  Checkout published(options.published);
  Checkout current(options.current);
  if (!options.fit)
    fmt::print(
        "| Card | Pass | Mask | Rows | Median error | 90th percentile | Median signed "
        "|\n|---|---|---|---|---|---|---|\n");
  bool within = true;
  for (const std::string& name : options.cards) {
    Card card = card_named(name);
    const std::vector<Row> rows = read_table(options, card);
    if (options.fit) {
      fit(card, rows, published, current);
    } else {
      // A card that was not fitted is only reported.
      within &= report(card, rows, published, current, options.rows) ||
                card.evidence != Card::Evidence::kCalibrated;
    }
  }
  return within;
}

}  // namespace fattn::sim::timing
