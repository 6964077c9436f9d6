#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "harness/tensor.h"

// The numerical contract of docs/numerics.md, applied to one tensor.

namespace fattn::harness {

// How far the errors of a tensor lean away from zero. Those of several calls add up to a larger sample.
struct Drift {
  double outward = 0;  // in unit roundoffs
  double total = 0;
  int64_t count = 0;
};

struct Verdict {
  std::string faults;                   // empty if all is well
  double worst_ratio = 0;               // the largest error over its bound
  std::map<std::string, Drift> drifts;  // by tensor

  bool passed() const { return faults.empty(); }
  void add(const Verdict& other);
  std::string drift_faults() const;
};

// What each element of a tensor should hold after a call. One of which nothing is said must not be written.
class Expectation {
 public:
  // The error may reach `factor` times the plain formula's, plus twice the unit roundoff of `dtype` times the
  // largest magnitude.
  Expectation(Tensor& tensor, fattn_dtype dtype, double factor = 2);

  // Adds a term: in float64, computed plainly in the input type, and with every summand made positive.
  void add(const Index& index, double exact, double plain, double magnitude);
  void within(const Index& index, double exact, double limit);
  void exactly(const Index& index, double value) { within(index, value, 0); }
  void not_a_number(const Index& index);
  void anything(const Index& index);

  // Judges the elements, and excuses them from Tensor::stray_writes. Their drift is only measured.
  Verdict judge(std::string_view name) const;

 private:
  enum class Rule : uint8_t { kUntouched, kContract, kWithin, kNotANumber, kAnything };

  struct Element {
    double exact = 0, plain = 0, magnitude = 0, limit = 0;
    Rule rule = Rule::kUntouched;
  };

  Element& at(const Index& index) { return elements_.at(tensor_->number_of(index)); }
  double bound() const;
  Drift drift() const;

  Tensor* tensor_;
  fattn_dtype dtype_;
  double factor_;
  std::vector<Element> elements_;
};

}  // namespace fattn::harness
