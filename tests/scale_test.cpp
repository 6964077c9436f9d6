// Sizes well past the usual, with results that need no quadratic oracle.

#include <cmath>

#include "support.h"

using namespace fattn::harness;

TEST_CASE("A decode over a million keys", "[.full][scale]") {
  constexpr int kKeys = 1 << 20;
  for (const int page_size : {0, 16}) {
    Problem p(
        configured({.heads = 4, .kv_heads = 1, .head_dim = 8, .keys = {kKeys}, .page_size = page_size}));
    p.fill(FATTN_Q, 0);
    p.fill(FATTN_V, [](Position at) { return at.row >= kKeys / 4 ? 1 : 0; });
    Call(test_device(), p).run();
    check_rows(p, FATTN_OUT, 0, {0.75});
    check_rows(p, FATTN_LSE, 0, {std::log(kKeys)}, 1e-5);
  }
}

// Hopper's workgroups each take several tiles, some of them empty.
TEST_CASE("More tiles than a card has workgroups", "[.full][scale][backward][serving]") {
  std::vector<int> queries(150), keys(150);
  for (int i = 0; i < 150; ++i) {
    queries[i] = i * 37 % (i % 8 == 0 ? 150 : 20);
    keys[i] = i * 53 % (i % 5 == 0 ? 290 : 30);
  }
  for (const int head_dim : {40, 96, 160}) {
    const Case c{.heads = 4,
                 .kv_heads = 2,
                 .head_dim = head_dim,
                 .queries = queries,
                 .keys = keys,
                 .packed_queries = true,
                 .causal = true};
    Case paged = c, trained = c;
    paged.page_size = 16;
    trained.backward = trained.packed_keys = true;
    check(paged);
    check(trained);
  }
}

// More than the 65,535 that a grid's second and third axes hold.
TEST_CASE("A hundred thousand sequences", "[.full][scale]") {
  Case c{
      .heads = 1, .head_dim = 8, .queries = std::vector<int>(100000, 1), .keys = std::vector<int>(100000, 2)};
  check(c);
  c.queries.back() = 200;
  c.packed_queries = c.packed_keys = true;
  check(c);
}

TEST_CASE("Gradients of a hundred thousand sequences", "[.full][scale][backward]") {
  check({.heads = 1,
         .head_dim = 8,
         .queries = std::vector<int>(100000, 2),
         .packed_queries = true,
         .packed_keys = true,
         .backward = true});
}

TEST_CASE("Forward and backward over 131,072 tokens under a window", "[.full][scale][backward]") {
  constexpr int kTokens = 1 << 17, kWindow = 16;
  Problem p(configured({.heads = 1,
                        .head_dim = 8,
                        .queries = {kTokens},
                        .causal = true,
                        .left = kWindow - 1,
                        .backward = true}));
  p.fill(FATTN_Q, 0);
  p.fill(FATTN_V, [](Position at) { return at.row % kWindow; });
  p.fill(FATTN_DOUT, 1);
  Call(test_device(), p).run();
  int wrong = 0;
  for (int row = kWindow; row < kTokens - kWindow; ++row) {
    if (p[FATTN_OUT].get({0, row}) != 7.5 || p[FATTN_DV].get({0, row}) != 1) ++wrong;
  }
  CHECK(wrong == 0);
}
