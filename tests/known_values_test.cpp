// Small inputs whose results were worked out by hand. They check the oracle as well as the library.

#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "support.h"

using namespace fattn::harness;

TEST_CASE("Rows that see no key", "[forward]") {
  const int queries = GENERATE(5, 300);
  std::vector<double> out(queries - 2, 0), lse(queries - 2, -kInfinity);
  out.insert(out.end(), {1, 2});
  lse.insert(lse.end(), {0, std::log(2)});
  const auto prepare = [](Problem& p) {
    p.fill(FATTN_Q, 0);
    p.fill(FATTN_V, [](Position at) { return 1 + 2 * at.row; });
  };
  check({.queries = {queries}, .keys = {2}, .causal = true}, prepare, [&](Problem& p) {
    check_rows(p, FATTN_OUT, 0, out);
    check_rows(p, FATTN_LSE, 0, lse, 1e-5);
  });
}

TEST_CASE("A left-padding mask of the lowest f16", "[forward]") {
  Problem p(configured({.dtype = FATTN_F16, .head_dim = 128, .queries = {7, 7}, .bias = FATTN_F16}));
  average_key_index(p);
  p[FATTN_BIAS].fill([](const Index& i) { return i[3] > i[2] || (i[0] == 1 && i[3] < 3) ? -65504 : 0; });
  Call(test_device(), p).run();
  check_rows(p, FATTN_OUT, 0, {0, 0.5, 1, 1.5, 2, 2.5, 3});
  // The first three rows have one finite bias on every key, which changes nothing.
  check_rows(p, FATTN_OUT, 1, {3, 3, 3, 3, 3.5, 4, 4.5}, 0.01);
}

TEST_CASE("An arbitrary mask as a bias", "[forward]") {
  const double hiding = GENERATE(-kInfinity, -1e6, -3e38);
  const auto prepare = [&](Problem& p) {
    average_key_index(p);
    p[FATTN_BIAS].fill([&](const Index& i) { return i[2] == 0 && i[3] % 3 == 0 ? 0 : hiding; });
  };
  check({.queries = {2}, .keys = {4}, .bias = FATTN_F32}, prepare, [](Problem& p) {
    check_rows(p, FATTN_OUT, 0, {1.5, 0});
    check_rows(p, FATTN_LSE, 0, {std::log(2), -kInfinity}, 1e-5);
  });
}

TEST_CASE("Softcap is applied", "[forward]") {
  const auto prepare = [](Problem& p) {
    average_key_index(p);
    p.fill(FATTN_Q, [](Position at) { return at.channel == 0 ? 1 : 0; });
    p.fill(FATTN_K, [](Position at) { return at.row == 0 ? 100 : 0; });
  };
  check({.keys = {2}, .scale = 1, .softcap = 2}, prepare, [](Problem& p) {
    check_rows(p, FATTN_OUT, 0, {0.1192}, 1e-3);
    check_rows(p, FATTN_LSE, 0, {2.1269}, 1e-4);
  });
}

TEST_CASE("Both ends of a window are included", "[forward]") {
  const auto expect = [](const Case& c, const std::vector<double>& rows) {
    check(c, average_key_index, [&](Problem& p) { check_rows(p, FATTN_OUT, 0, rows); });
  };
  expect({.queries = {8}}, std::vector<double>(8, 3.5));
  expect({.queries = {8}, .left = 0, .right = 0}, {0, 1, 2, 3, 4, 5, 6, 7});
  expect({.queries = {8}, .causal = true, .left = 3}, {0, 0.5, 1, 1.5, 2.5, 3.5, 4.5, 5.5});
  expect({.queries = {8}, .chunk = 3}, {1, 1, 1, 4, 4, 4, 6.5, 6.5});
  expect({.queries = {2}, .keys = {8}, .causal = true}, {3, 3.5});
  expect({.queries = {2}, .keys = {8}, .causal = true, .top_left = true}, {0, 0.5});
}

TEST_CASE("A sink counts once, however the keys are split", "[forward][serving]") {
  const auto prepare = [](Problem& p) {
    p.fill(FATTN_Q, 0);
    p.fill(FATTN_V, 1);
    p[FATTN_SINKS].fill([](const Index&) { return std::log(3); });
  };
  for (const int splits : {1, 2, 8}) {
    check({.keys = {1024}, .left = 2, .right = 0, .sinks = true, .splits = splits}, prepare, [](Problem& p) {
      check_rows(p, FATTN_OUT, 0, {0.5});
      check_rows(p, FATTN_LSE, 0, {std::log(6)}, 1e-5);
    });
    // Three keys fall in one part; 1021 fill them all.
    check({.keys = {1021}, .sinks = true, .splits = splits}, prepare,
          [](Problem& p) { check_rows(p, FATTN_LSE, 0, {std::log(1024)}, 1e-5); });
  }
}

TEST_CASE("More splits than keys", "[serving]") {
  check(
      {.keys = {1}, .splits = 8}, [](Problem& p) { p.fill(FATTN_V, 3); },
      [](Problem& p) { check_rows(p, FATTN_OUT, 0, {3}); });
}

TEST_CASE("Poison in a part-full last page", "[serving]") {
  for (const bool infinite : {false, true}) {
    check({.dtype = FATTN_F16,
           .heads = 4,
           .kv_heads = 1,
           .head_dim = 128,
           .keys = {26},
           .page_size = 16,
           .infinite_poison = infinite},
          average_key_index, [](Problem& p) { check_rows(p, FATTN_OUT, 0, {12.5}); });
  }
}

TEST_CASE("Small pages in a shuffled table", "[serving]") {
  for (const int page_size : {16, 1, 48}) {
    check({.keys = {40}, .page_size = page_size}, average_key_index,
          [](Problem& p) { check_rows(p, FATTN_OUT, 0, {19.5}); });
  }
}

TEST_CASE("The fp8 encodings are told apart", "[serving]") {
  const auto expect = [](fattn_dtype dtype, uint64_t byte, double descale, double out) {
    const auto prepare = [&](Problem& p) {
      p[FATTN_V_DESCALE].fill([&](const Index&) { return descale; });
      for (int c = 0; c < 128; ++c) p[FATTN_V].set_bits(p.sequence(0).keys[0].at(0, c), byte);
    };
    check({.heads = 1, .head_dim = 128, .keys = {1}, .page_size = 16, .cache_dtype = dtype, .descales = true},
          prepare, [&](Problem& p) { check_rows(p, FATTN_OUT, 0, {out}); });
  };
  expect(FATTN_F8_E4M3FN, 0x40, 3, 6);
  expect(FATTN_F8_E4M3FNUZ, 0x40, 3, 3);
  expect(FATTN_F8_E4M3FNUZ, 0x7F, 1, 240);
  expect(FATTN_F8_E4M3FN, 0x80, 1, 0);
  expect(FATTN_F8_E5M2, 0x7B, 1, 57344);
}

TEST_CASE("One f16 query over 512 keys", "[forward]") {
  check({.dtype = FATTN_F16, .heads = 4, .head_dim = 128, .keys = {512}});
}
