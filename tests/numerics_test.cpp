// Rounding, range and repeatability.

#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "support.h"

using namespace fattn::harness;

namespace {

// The two kernels that most tests share.
Case common_kernel(fattn_dtype dtype) { return {.dtype = dtype, .head_dim = dtype == FATTN_F16 ? 128 : 64}; }

}  // namespace

TEST_CASE("The output does not drift", "[forward]") {
  Case c = common_kernel(GENERATE(FATTN_F16, FATTN_BF16));
  c.queries = {51200 / c.head_dim};
  c.keys = {70};
  check(c);
  // With values of one sign, a biased rounding of the weights cannot cancel.
  c.seed = 1;
  check(c,
        [](Problem& p) { p.transform(FATTN_V, [](Position, double value) { return 1 + std::abs(value); }); });
}

TEST_CASE("Scores far from zero", "[forward][tiles]") {
  Case c = common_kernel(GENERATE(FATTN_F16, FATTN_BF16));
  c.queries = {70};
  c.keys = {200};
  for (const double offset : {90.0, -120.0, 1e3, -1e3, 1e5, -1e5}) {
    c.score_offset = offset;
    c.causal = !c.causal;
    c.sinks = std::abs(offset) == 1e3;
    c.splits = offset == -1e5 ? 3 : 0;
    check(c);
  }
}

TEST_CASE("Scores that climb or fall from block to block", "[forward][tiles]") {
  Case c = common_kernel(GENERATE(FATTN_F16, FATTN_BF16));
  c.heads = 1;
  c.queries = {70};
  c.keys = {400};
  c.score_offset = 1;
  for (const double slope : {0.01, 0.07, 2.0, -0.07}) {
    ++c.seed;
    check(c, [&](Problem& p) {
      p.transform(FATTN_K, [&](Position at, double value) {
        return value * (at.channel == c.head_dim - 1 ? slope * at.row : 1);
      });
    });
  }
}

TEST_CASE("Ordinary scores after blocks of very low ones", "[forward]") {
  for (const int splits : {1, 3}) {
    check({.queries = {70}, .keys = {300}, .bias = FATTN_BF16, .splits = splits}, [](Problem& p) {
      p[FATTN_BIAS].fill([](const Index& i) { return i[3] < 100 + 2 * i[2] ? -9e5 : 0; });
    });
  }
}

TEST_CASE("Any finite score gives a finite output", "[forward]") {
  const double score = GENERATE(1e7, -1e7, 1e12, -1e12, 1e30, -1e30, 3e38, -3e38);
  const int splits = GENERATE(1, 3);
  CAPTURE(score, splits);
  // Key 100 is the best by far, whatever the sign.
  Problem p(configured({.heads = 1, .queries = {70}, .keys = {200}, .scale = 1, .splits = splits}));
  p.fill(FATTN_Q, [](Position at) { return at.channel == 0 ? 1 : 0; });
  p.fill(FATTN_K, [&](Position at) { return (at.row == 100) == (score > 0) ? score : 0.9 * score; });
  p.fill(FATTN_V, [](Position at) { return at.row; });
  Call(test_device(), p).run();
  check_rows(p, FATTN_OUT, 0, std::vector<double>(70, 100), 0.5);
}

TEST_CASE("A float32 output keeps more than 16 bits", "[forward]") {
  check({.queries = {70, 20}, .keys = {150, 3}, .causal = true, .out_dtype = FATTN_F32});
  const auto prepare = [](Problem& p) {
    p.fill(FATTN_Q, 0);
    p.fill(FATTN_V, [](Position at) { return at.row == 0 ? 1 : 0; });
  };
  check({.queries = {70}, .keys = {3}, .out_dtype = FATTN_F32}, prepare,
        [](Problem& p) { check_rows(p, FATTN_OUT, 0, {1.0 / 3}, 1e-6); });
}

TEST_CASE("The bf16 output rounds to nearest even", "[forward]") {
  constexpr double kAboveOne = 1.0078125;
  const auto prepare = [](Problem& p) {
    p.fill(FATTN_Q, 0);
    p.fill(FATTN_V, [](Position at) { return at.row == 0 ? 1 : kAboveOne; });
  };
  check({.queries = {1, 1}, .keys = {4, 2}}, prepare, [](Problem& p) {
    check_rows(p, FATTN_OUT, 0, {kAboveOne});
    check_rows(p, FATTN_OUT, 1, {1});
  });
}

// MI200's matrix unit flushes 16-bit subnormals.
TEST_CASE("Weights below the normal range of f16 still count", "[forward][subnormal]") {
  const auto prepare = [](Problem& p) {
    p.fill(FATTN_Q, [](Position at) { return at.channel == 0 ? 1 : 0; });
    p.fill(FATTN_K, [](Position at) { return at.row == 0 ? 12 : 0; });
    p.fill(FATTN_V, [](Position at) { return at.row == 0 ? 0 : 1; });
  };
  check({.dtype = FATTN_F16, .heads = 1, .head_dim = 8, .keys = {32768}, .scale = 1, .splits = 1}, prepare,
        [](Problem& p) { check_rows(p, FATTN_OUT, 0, {0.1676}, 1e-3); });
}

TEST_CASE("Forward repeats bit for bit", "[forward]") {
  const int splits = GENERATE(0, 4);
  check_repeats(
      {.heads = 4, .kv_heads = 2, .queries = {130, 5}, .keys = {300, 500}, .causal = true, .splits = splits},
      {FATTN_OUT, FATTN_LSE}, 3);
}

TEST_CASE("The LSE of short keys under a top-left mask is right every time", "[forward]") {
  const Case c{.dtype = FATTN_F16,
               .heads = 5,
               .head_dim = 80,
               .queries = {256, 256, 256},
               .keys = {32, 32, 32},
               .causal = true,
               .top_left = true};
  std::vector<double> expected;
  for (int i = 0; i < 256; ++i) expected.push_back(std::log(std::min(i + 1, 32)));
  check(
      c, [](Problem& p) { p.fill(FATTN_Q, 0); },
      [&](Problem& p) { check_rows(p, FATTN_LSE, 2, expected, 1e-5); });
  check_repeats(c, {FATTN_LSE}, setting("FATTN_TEST_REPEATS", 2));
}
