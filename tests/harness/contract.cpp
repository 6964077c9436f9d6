#include "harness/contract.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/number.h"

namespace fattn::harness {
namespace {

constexpr int64_t kDriftSample = 100000;
constexpr double kDriftLimit = 0.05;
constexpr size_t kElementsShown = 6;

struct Miss {
  double ratio, limit;
  int64_t number;
  bool written;
};

}  // namespace

void Verdict::add(const Verdict& other) {
  faults += other.faults;
  worst_ratio = std::max(worst_ratio, other.worst_ratio);
  for (const auto& [name, more] : other.drifts) {
    Drift& drift = drifts[name];
    drift = {drift.outward + more.outward, drift.total + more.total, drift.count + more.count};
  }
}

std::string Verdict::drift_faults() const {
  std::string text;
  for (const auto& [name, drift] : drifts) {
    const double units = drift.outward / drift.total;
    if (drift.count < kDriftSample || !(std::abs(units) > kDriftLimit)) continue;
    text += fmt::format("{} drifts by {:.3f} u over {} values; the limit is {} u\n", name, units, drift.count,
                        kDriftLimit);
  }
  return text;
}

Expectation::Expectation(Tensor& tensor, fattn_dtype dtype, double factor)
    : tensor_(&tensor), dtype_(dtype), factor_(factor), elements_(tensor.size()) {}

void Expectation::add(const Index& index, double exact, double plain, double magnitude) {
  Element& element = at(index);
  element.exact += exact;
  element.plain += plain;
  element.magnitude += magnitude;
  if (element.rule != Rule::kAnything) element.rule = Rule::kContract;
}

void Expectation::within(const Index& index, double exact, double limit) {
  at(index) = {.exact = exact, .limit = limit, .rule = Rule::kWithin};
}

void Expectation::not_a_number(const Index& index) { at(index) = {.exact = kNaN, .rule = Rule::kNotANumber}; }
void Expectation::anything(const Index& index) { at(index).rule = Rule::kAnything; }

double Expectation::bound() const {
  double plain_error = 0, magnitude = 0;
  for (const Element& element : elements_) {
    if (element.rule != Rule::kContract) continue;
    // An overflow of the plain formula would excuse any error.
    const double error = std::abs(round_to(dtype_, element.plain) - element.exact);
    if (std::isfinite(error)) plain_error = std::max(plain_error, error);
    magnitude = std::max(magnitude, element.magnitude);
  }
  return factor_ * plain_error + 2 * unit_roundoff(dtype_) * magnitude;
}

Drift Expectation::drift() const {
  if (tensor_->size() < kDriftSample) return {};
  int64_t count = 0;
  double outward = 0, total = 0;
  for (int64_t number = 0; number < tensor_->size(); ++number) {
    const Element& element = elements_[number];
    if (element.rule != Rule::kContract || element.exact == 0) continue;
    outward += (tensor_->get(tensor_->index_of(number)) - element.exact) * std::copysign(1.0, element.exact);
    total += std::abs(element.exact);
    ++count;
  }
  return {outward / unit_roundoff(dtype_), total, count};
}

Verdict Expectation::judge(std::string_view name) const {
  Verdict verdict;
  std::vector<Miss> misses;
  const double shared_limit = bound();
  for (int64_t number = 0; number < tensor_->size(); ++number) {
    const Element& element = elements_[number];
    if (element.rule == Rule::kUntouched) continue;
    const Index index = tensor_->index_of(number);
    const bool written = tensor_->accept_write(index);
    const double value = tensor_->get(index);
    if (element.rule == Rule::kAnything || value == element.exact) continue;
    if (element.rule == Rule::kNotANumber && std::isnan(value) && written) continue;
    const double limit = element.rule == Rule::kContract ? shared_limit : element.limit;
    double ratio = std::abs(value - element.exact) / limit;
    if (std::isnan(ratio)) ratio = kInfinity;
    if (element.rule == Rule::kContract || ratio > 1)
      verdict.worst_ratio = std::max(verdict.worst_ratio, ratio);
    if (ratio > 1) misses.push_back({ratio, limit, number, written});
  }

  if (!misses.empty()) {
    verdict.faults =
        fmt::format("{}: {} of {} elements are wrong, from {} to {}. The worst:\n", name, misses.size(),
                    tensor_->size(), tensor_->to_string(tensor_->index_of(misses.front().number)),
                    tensor_->to_string(tensor_->index_of(misses.back().number)));
  }
  std::ranges::stable_sort(misses, std::greater(), &Miss::ratio);
  misses.resize(std::min(misses.size(), kElementsShown));
  for (const Miss& miss : misses) {
    const Index index = tensor_->index_of(miss.number);
    verdict.faults += fmt::format("  {} is {:.7g}{}; expected {:.7g} +- {:.3g}\n", tensor_->to_string(index),
                                  tensor_->get(index), miss.written ? "" : " (not written)",
                                  elements_[miss.number].exact, miss.limit);
  }
  verdict.drifts[std::string(name)] = drift();
  return verdict;
}

}  // namespace fattn::harness
