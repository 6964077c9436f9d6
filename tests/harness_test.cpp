// The harness itself: an oracle that is wrong, or a judge that is blind, would pass anything.

#include <cmath>

#include "harness/oracle.h"
#include "harness/random.h"
#include "support.h"

using namespace fattn::harness;

namespace {

// Runs a case on the CPU, spoils the result and returns the faults found.
std::string faults_after(const Case& c, const Visit& spoil) {
  const Device cpu = open_device("cpu");
  Problem p(c);
  Call call(cpu.get(), p);
  call.run();
  spoil(p);
  return call.verdict().faults;
}

bool mentions(const std::string& text, const char* word) { return text.find(word) != std::string::npos; }

}  // namespace

TEST_CASE("Harness: every code survives decoding and encoding", "[harness]") {
  for (const fattn_dtype dtype : {FATTN_F16, FATTN_BF16, FATTN_F8_E4M3FN, FATTN_F8_E4M3FNUZ, FATTN_F8_E5M2}) {
    int wrong = 0;
    for (uint64_t code = 0; code >> (8 * size_of(dtype)) == 0; ++code) {
      const double value = decode(dtype, code);
      if (!std::isnan(value) && encode(dtype, value) != code) ++wrong;
    }
    CHECK(wrong == 0);
  }
  CHECK(round_to(FATTN_F16, 65519) == 65504);
  CHECK(round_to(FATTN_F16, 65520) == kInfinity);
  CHECK(round_to(FATTN_F16, 0x3p-25) == 0x1p-23);
  CHECK(round_to(FATTN_BF16, 257) == 256);
  CHECK(round_to(FATTN_F8_E4M3FN, 1e9) == 448);
  CHECK(round_to(FATTN_F32, 0.1) == 0.1F);
  CHECK(round_to_bits(8, 259) == 260);
}

TEST_CASE("Harness: the oracle's gradients are the slopes of its output", "[harness]") {
  Random random({});
  const auto matrix = [&](int rows, int columns) {
    Matrix result(rows, columns);
    for (double& value : result.values) value = random.normal();
    return result;
  };
  Head head{matrix(3, 4), matrix(5, 4), matrix(5, 2), matrix(3, 5), matrix(3, 5),
            -0.7,         1.5,          0.3,          matrix(3, 2), {1, -2, 3}};
  head.addend[1][2] = -kInfinity;
  HeadResult unused;
  const auto loss = [&] {
    const HeadResult result = attend_exactly(head, unused);
    double sum = 0;
    for (size_t i = 0; i < result.out.values.size(); ++i) sum += result.out.values[i] * head.dout.values[i];
    for (size_t i = 0; i < result.lse.size(); ++i) sum += result.lse[i] * head.dlse[i];
    return sum;
  };
  const auto check_slope = [&](double& input, double gradient) {
    constexpr double kStep = 1e-7;
    const double before = loss(), original = std::exchange(input, input + kStep);
    CHECK(std::abs((loss() - before) / kStep - gradient) < 1e-5);
    input = original;
  };
  const HeadResult result = attend_exactly(head, unused);
  for (const auto& [input, gradient] : {std::pair{&head.q, &result.dq},
                                        {&head.k, &result.dk},
                                        {&head.v, &result.dv},
                                        {&head.addend, &result.daddend}}) {
    for (size_t i = 0; i < input->values.size(); ++i) check_slope(input->values[i], gradient->values[i]);
  }
  check_slope(head.sink, result.dsink);
}

TEST_CASE("Harness: a spoiled result is noticed", "[harness]") {
  const Case c{
      .queries = {70, 20}, .packed_queries = true, .unowned_rows = 1, .layouts = {{FATTN_OUT, {.gap = 64}}}};
  const auto nudged = [&](fattn_role role, const Index& index, double amount) {
    return faults_after(c, [&](Problem& p) { p[role].set(index, p[role].get(index) + amount); });
  };
  CHECK(nudged(FATTN_OUT, {0, 5, 1, 63}, 0) == "");
  CHECK(mentions(nudged(FATTN_OUT, {0, 5, 1, 63}, 0.06), "[5, 1, 63]"));
  CHECK(mentions(nudged(FATTN_OUT, {0, 5, 1, 63}, kNaN), "[5, 1, 63]"));
  CHECK(mentions(nudged(FATTN_LSE, {0, 1, 9}, 1e-4), "LSE"));
  CHECK(mentions(nudged(FATTN_K, {1, 2, 0, 0}, 1), "must not be written"));
  CHECK(mentions(faults_after(c, [](Problem& p) { p[FATTN_OUT].set({0, 0, 0, 0}, 0); }),
                 "must not be written"));
  CHECK(mentions(faults_after(c, [](Problem& p) { p[FATTN_OUT].neighbour().set({0, 3, 0, 0}, 0); }), "gap"));
}

TEST_CASE("Harness: truncation is noticed as drift", "[harness]") {
  const auto truncate = [](Problem& p) {
    Tensor& out = p[FATTN_OUT];
    for (int64_t n = 0; n < out.size(); ++n)
      out.set_bits(out.index_of(n), out.bits(out.index_of(n)) & 0xFFFF0000);
  };
  CHECK(mentions(faults_after({.queries = {800}, .keys = {9}, .out_dtype = FATTN_F32}, truncate), "drifts"));
}

TEST_CASE("Harness: a lean just past the limit survives pooling", "[harness]") {
  const Device cpu = open_device("cpu");
  const Visit lean = [](Problem& p) {
    Tensor& out = p[FATTN_OUT];
    for (int64_t n = 0; n < out.size(); ++n)
      out.set(out.index_of(n), out.get(out.index_of(n)) * (1 + 0.07 * unit_roundoff(FATTN_BF16)));
  };
  Problem p({.queries = {800}, .keys = {2}, .out_dtype = FATTN_F32});
  Call call(cpu.get(), p);
  call.run();
  lean(p);
  CHECK(mentions(call.pooled_verdict(lean).faults, "over 3276800 values"));
}
