// Gradients. Each case also checks the forward pass that feeds them.

#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "support.h"

using namespace fattn::harness;

namespace {

void check_backward(Case c, const Visit& prepare = {}, const Visit& inspect = {}) {
  c.backward = true;
  check(c, prepare, inspect);
}

Case every_term() {
  return {.dtype = FATTN_F16,
          .heads = 4,
          .kv_heads = 2,
          .head_dim = 80,
          .queries = {70, 41},
          .keys = {100, 67},
          .softcap = 3,
          .alibi_rank = 1,
          .sinks = true,
          .bias = FATTN_F16,
          .mask = true,
          .segments = true,
          .backward = true,
          .dlse = true,
          .dbias = true,
          .dsinks = true};
}

}  // namespace

TEST_CASE("Gradients of padded and packed batches", "[backward]") {
  const bool deterministic = GENERATE(false, true);
  for (const int packing : {0, 1, 2, 3}) {
    check_backward({.queries = {3, 0, 131, 64, 5},
                    .keys = {77, 9, 40, 64, 0},
                    .packed_queries = (packing & 1) != 0,
                    .packed_keys = (packing & 2) != 0,
                    .spare_rows = packing % 2 * 5,
                    .unowned_rows = packing,
                    .causal = packing >= 2,
                    .deterministic = deterministic,
                    .infinite_poison = packing == 1});
  }
  check_backward({.queries = {0, 0}, .keys = {70, 70}, .deterministic = deterministic});
  check_backward({.queries = {70, 70}, .keys = {0, 0}, .deterministic = deterministic});
}

TEST_CASE("Gradients at the edges of tiles", "[backward]") {
  const std::vector<int> edges{1, 15, 17, 32, 63, 65, 127, 128, 129, 257};
  Case c{.heads = 1, .queries = edges, .packed_queries = true, .packed_keys = true, .causal = true};
  check_backward(c);
  c.keys.assign(edges.rbegin(), edges.rend());
  c.dtype = FATTN_F16;
  c.head_dim = 128;
  c.causal = false;
  check_backward(c);
}

TEST_CASE("Gradients with shared key heads", "[backward]") {
  for (const auto& [heads, kv_heads] : {std::pair{6, 2}, {5, 1}}) {
    check_backward(
        {.heads = heads, .kv_heads = kv_heads, .queries = {67, 2}, .keys = {80, 70}, .causal = true});
  }
}

TEST_CASE("Gradients under windows and chunks", "[backward]") {
  Case c{.heads = 1, .queries = {200, 70, 190}, .keys = {200, 260, 45}, .top_left = GENERATE(false, true)};
  for (const auto& [left, right] : {std::pair{0, 0}, {64, 0}, {63, 65}, {130, -1}}) {
    c.left = left;
    c.right = right;
    check_backward(c);
  }
  c.chunk = 48;
  check_backward(c);
}

TEST_CASE("Gradients with every score term", "[backward]") {
  Case c = every_term();
  check(c);
  c.packed_queries = c.packed_keys = c.causal = true;
  for (const char* axes : {"0", "1", "012", "3"}) {
    c.broadcast = axes;
    check(c);
  }
  c.broadcast = "";
  check(c, show_few_keys);
}

TEST_CASE("Gradients of sinks and through the LSE", "[backward]") {
  check_backward({.heads = 6,
                  .kv_heads = 2,
                  .queries = {70, 30},
                  .keys = {40, 90},
                  .causal = true,
                  .sinks = true,
                  .dsinks = true});
  check_backward({.queries = {70, 30}, .keys = {40, 90}, .causal = true, .dlse = true});
}

TEST_CASE("Gradients at other head sizes", "[backward]") {
  const auto [head_dim, value_dim] = GENERATE(std::pair{59, 59}, std::pair{192, 128}, std::pair{256, 256});
  Case c{.head_dim = head_dim, .value_dim = value_dim, .queries = {70}, .keys = {135}, .causal = true};
  for (const fattn_role role :
       {FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT, FATTN_DOUT, FATTN_DQ, FATTN_DK, FATTN_DV})
    c.layouts[role].gap = 8;
  check_backward(c);
}

TEST_CASE("Gradients at each head size and tile candidate", "[.full][backward]") {
  const int size = GENERATE(1, 24, 32, 64, 72, 96, 111, 128, 160, 192, 224, 256);
  Case c = configured({.dtype = size % 64 == 0 ? FATTN_BF16 : FATTN_F16,
                       .head_dim = size,
                       .queries = {150},
                       .keys = {270},
                       .causal = true,
                       .backward = true,
                       .candidate = 0});
  for (; fattn_supported(test_device(), Problem(c).descriptor().get()) == FATTN_OK; ++c.candidate) check(c);
  CHECK(c.candidate > 0);
}

TEST_CASE("Gradients with distant scores and unusual scales", "[backward]") {
  for (const double offset : {90.0, -120.0, 1e5, -1e5})
    check_backward({.queries = {70}, .keys = {140}, .causal = offset > 0, .score_offset = offset});
  for (const float scale : {0.0F, -0.125F, 1.0F})
    check_backward({.queries = {70}, .keys = {140}, .scale = scale, .causal = true});
}

TEST_CASE("Gradients do not drift", "[backward]") {
  const std::vector<int> lengths(13, 64);
  check_backward({.queries = lengths});
  check_backward({.dtype = FATTN_F16, .heads = 1, .head_dim = 128, .queries = lengths});
}

TEST_CASE("Gradients in any layout", "[backward]") {
  Case c{.heads = 4, .kv_heads = 2, .queries = {70, 70}, .keys = {90, 90}, .dlse = true};
  c.layouts = {{FATTN_DOUT, {.order = "0213"}}, {FATTN_DQ, {.order = "1023", .gap = 8}},
               {FATTN_DK, {.order = "2013"}},   {FATTN_DV, {.reversed = "01"}},
               {FATTN_LSE, {.order = "021"}},   {FATTN_DLSE, {.step = 2}},
               {FATTN_K, {.repeated = "0"}}};
  check_backward(c);
}

TEST_CASE("Gradients at offsets past 32 bits", "[backward][large]") {
  Case c{.queries = {70, 70}};
  c.layouts[GENERATE(FATTN_Q, FATTN_K, FATTN_DOUT, FATTN_DQ, FATTN_DK, FATTN_DV)].far_stride =
      (int64_t{1} << 31) + 64;
  check_backward(c);
}

TEST_CASE("The gradient of a sum", "[backward]") {
  const auto prepare = [](Problem& p) {
    p.fill(FATTN_Q, 0);
    p.fill(FATTN_DOUT, 1);
  };
  for (const Layout& layout : {Layout{.repeated = "0123"}, Layout{.order = "0321"}}) {
    check_backward({.head_dim = 59, .queries = {8}, .aligned = false, .layouts = {{FATTN_DOUT, layout}}},
                   prepare, [](Problem& p) { check_rows(p, FATTN_DV, 0, std::vector<double>(8, 1)); });
  }
}

TEST_CASE("Rows that see no key have no gradient", "[backward]") {
  const int queries = GENERATE(5, 300);
  check_backward({.queries = {queries}, .keys = {2}, .causal = true}, {},
                 [&](Problem& p) { check_rows(p, FATTN_DQ, 0, std::vector<double>(queries - 2, 0)); });
}

// MI200's matrix unit flushes 16-bit subnormals.
TEST_CASE("Tiny and huge f16 gradients survive", "[backward][subnormal]") {
  const double dout = GENERATE(0x1p-20, 0x1p15);
  const auto prepare = [&](Problem& p) {
    p.fill(FATTN_Q, 0);
    p.fill(FATTN_V, 1);
    p.fill(FATTN_DOUT, dout);
  };
  check_backward({.dtype = FATTN_F16, .head_dim = 128}, prepare,
                 [&](Problem& p) { check_rows(p, FATTN_DV, 0, {dout}); });
}

TEST_CASE("F16 gradients hold their accuracy at any size", "[backward][subnormal]") {
  const double size = GENERATE(0x1p-17, 0x1p9);
  check_backward({.dtype = FATTN_F16, .head_dim = 128, .queries = {70}, .keys = {140}}, [&](Problem& p) {
    p.transform(FATTN_DOUT, [&](Position, double value) { return size * value; });
  });
}

// FlashAttention-2 marks such a row with +inf.
TEST_CASE("Backward takes either infinity as the LSE of a row with no key", "[backward]") {
  Problem p(
      configured({.queries = {70}, .keys = {9}, .causal = true, .backward = true, .deterministic = true}));
  Call call(test_device(), p);
  call.run();
  report(call.verdict());
  const auto gradients = [&] {
    return std::vector{p[FATTN_DQ].all_bits(), p[FATTN_DK].all_bits(), p[FATTN_DV].all_bits()};
  };
  const auto before = gradients();
  p[FATTN_LSE].fill(
      [&](const Index& i) { return std::isinf(p[FATTN_LSE].get(i)) ? kInfinity : p[FATTN_LSE].get(i); });
  for (const fattn_role role : {FATTN_DQ, FATTN_DK, FATTN_DV}) p[role].poison();
  for (auto& [role, tensor] : p.tensors()) tensor.upload(test_device());
  call.launch_backward();
  call.download();
  CHECK((gradients() == before));
}

TEST_CASE("Gradients repeat bit for bit", "[backward]") {
  const int runs = setting("FATTN_TEST_REPEATS", 2);
  Case c{.heads = 4, .kv_heads = 2, .queries = {64}, .keys = {2048}, .backward = true};
  check_repeats(c, {FATTN_DK, FATTN_DV}, runs);
  c.deterministic = true;
  check_repeats(c, {FATTN_DQ, FATTN_DK, FATTN_DV}, runs);
  c = every_term();
  c.broadcast = "02";
  c.deterministic = true;
  check_repeats(c, {FATTN_DQ, FATTN_DBIAS, FATTN_DSINKS}, runs);
}

TEST_CASE("Workspaces grow no faster than the sequence", "[backward]") {
  const bool deterministic = GENERATE(false, true);
  const Desc desc =
      Problem(configured({.causal = true, .backward = true, .deterministic = deterministic})).descriptor();
  for (const int64_t length : {8192, 131072}) {
    succeed(fattn_attention_set_bounds(desc.get(), 1, length, length, 0));
    const Plan plan = make_plan(test_device(), desc.get());
    const size_t float_queries = length * 2 * 64 * sizeof(float);
    CHECK(fattn_plan_workspace_size(plan.get()) + fattn_plan_backward_workspace_size(plan.get()) <=
          16 * float_queries);
  }
}

TEST_CASE("Forward and backward over 8192 tokens", "[.full][backward]") {
  Problem p(configured({.heads = 1, .queries = {8192}, .causal = true, .backward = true}));
  p.fill(FATTN_V, 1);
  p.fill(FATTN_DOUT, 1);
  Call(test_device(), p).run();
  check_rows(p, FATTN_OUT, 0, std::vector<double>(8192, 1), 0x1p-7);
  check_rows(p, FATTN_DQ, 0, std::vector<double>(8192, 0), 0.25);
  double total = 0;
  for (int key = 0; key < 8192; ++key) total += p[FATTN_DV].get({0, key});
  CHECK(std::abs(total / 8192 - 1) < 0x1p-8);
}

TEST_CASE("Few key tiles divide their group of heads among workgroups", "[backward][tiles]") {
  check_backward({.heads = 6, .kv_heads = 1, .queries = {270}, .keys = {150}, .causal = true});
  check_backward({.dtype = FATTN_F16,
                  .heads = 8,
                  .kv_heads = 2,
                  .head_dim = 72,
                  .value_dim = 40,
                  .queries = {520, 0, 3},
                  .keys = {30, 9, 140},
                  .packed_queries = true,
                  .packed_keys = true});
}
