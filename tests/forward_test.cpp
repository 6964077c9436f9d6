// Batches, masks and score terms. Cases share kernels wherever only run-time values differ.

#include <catch2/generators/catch_generators.hpp>

#include "harness/random.h"
#include "support.h"

using namespace fattn::harness;

TEST_CASE("Padded and packed batches", "[forward][tiles]") {
  check({.queries = {70, 70}, .keys = {90, 90}});
  check({.queries = {70, 70}, .keys = {90, 90}, .lse = false});
  for (const int packing : {0, 1, 2, 3}) {
    Case c{.queries = {3, 0, 131, 64, 5},
           .keys = {77, 9, 40, 64, 0},
           .packed_queries = (packing & 1) != 0,
           .packed_keys = (packing & 2) != 0};
    check(c);
    c.spare_rows = 5;
    c.unowned_rows = 3;
    c.causal = c.infinite_poison = true;
    check(c);
  }
}

TEST_CASE("Calls with no queries or no keys", "[forward][tiles]") {
  for (const bool packed : {false, true}) {
    check({.queries = {0, 0}, .keys = {5, 5}, .packed_queries = packed, .packed_keys = packed});
    check({.queries = {70, 70}, .keys = {0, 0}, .packed_queries = packed, .packed_keys = packed});
    check({.queries = {70, 70},
           .keys = {0, 0},
           .packed_queries = packed,
           .packed_keys = packed,
           .sinks = true});
  }
}

TEST_CASE("A batch of no sequences", "[forward]") {
  Problem p(configured({.queries = {70}}));
  Call call(test_device(), p);
  call.upload();
  std::vector<fattn_tensor> tensors = call.arguments();
  for (fattn_tensor& tensor : tensors) {
    tensor.shape[0] = 0;
    tensor.data = nullptr;
  }
  CHECK(execute(call, tensors) == FATTN_OK);
  call.download();
}

TEST_CASE("Many short sequences among a long one", "[forward][tiles]") {
  Case c{.heads = 1, .queries = {200}, .packed_queries = true, .packed_keys = true, .causal = true};
  Random random({1});
  for (int i = 0; i < 140; ++i) c.queries.insert(c.queries.begin() + i / 2, random.pick({0, 0, 1, 2, 7}));
  check(c);
}

TEST_CASE("A call far below the plan's bounds", "[forward]") {
  check({.queries = {70, 9}, .keys = {90, 130}, .bound_factor = 30});
  check(
      {.queries = {70, 9}, .packed_queries = true, .packed_keys = true, .causal = true, .bound_factor = 30});
}

TEST_CASE("Query heads that share a key head", "[forward][tiles]") {
  for (const auto& [heads, kv_heads] : {std::pair{3, 3}, {6, 2}, {7, 1}, {8, 4}}) {
    check({.heads = heads,
           .kv_heads = kv_heads,
           .queries = {67, 2},
           .keys = {80, 70},
           .causal = true,
           .sinks = true});
  }
}

TEST_CASE("Lengths at the edges of tiles", "[forward][tiles]") {
  const bool causal = GENERATE(false, true);
  const std::vector<int> edges{1, 15, 16, 17, 31, 33, 63, 64, 65, 127, 128, 129, 255, 257};
  Case c{.heads = 1, .queries = edges, .packed_queries = true, .packed_keys = true, .causal = causal};
  check(c);
  c.keys.assign(edges.rbegin(), edges.rend());
  c.dtype = FATTN_F16;
  c.head_dim = 128;
  check(c);
}

TEST_CASE("Causal masks, windows and chunks in both alignments", "[forward][tiles]") {
  const Case base{
      .heads = 1, .queries = {200, 70, 190}, .keys = {200, 260, 45}, .top_left = GENERATE(false, true)};
  for (const auto& [left, right] : {std::pair{-1, 0},
                                    {0, 0},
                                    {1, 0},
                                    {64, 0},
                                    {63, 65},
                                    {-1, 20},
                                    {130, -1},
                                    {0, 100},
                                    {300, 50},
                                    {INT32_MAX, INT32_MAX}}) {
    Case c = base;
    c.left = left;
    c.right = right;
    check(c);
  }
  for (const int chunk : {1, 24, 64, 150, 1000}) {
    Case c = base;
    c.chunk = chunk;
    c.causal = chunk % 3 == 0;
    check(c);
  }
  Case c = base;
  c.causal = true;
  c.left = 40;
  c.right = 17;
  check(c);
  c.chunk = 100;
  check(c);
}

TEST_CASE("Softcap and ALiBi", "[forward]") {
  Case c{.heads = 4, .kv_heads = 2, .queries = {70, 100}, .keys = {140, 30}, .softcap = 2, .alibi_rank = 1};
  check(c);
  c.alibi_rank = 2;
  c.causal = c.sinks = true;
  check(c);
  c.top_left = true;
  c.softcap = 50;
  c.query_spread = 20;
  check(c);
  c.softcap = 1e4;
  c.query_spread = 1;
  c.scale = -0.2F;
  check(c);
}

TEST_CASE("A bias or a mask, broadcast along any axes", "[forward]") {
  for (const char* axes : {"", "0", "1", "2", "3", "012", "0123"}) {
    check({.queries = {70, 41}, .keys = {100, 67}, .bias = FATTN_BF16, .broadcast = axes});
    check({.queries = {70, 41}, .keys = {100, 67}, .causal = true, .mask = true, .broadcast = axes});
  }
  Case c{.heads = 4,
         .kv_heads = 1,
         .queries = {70, 41},
         .keys = {100, 67},
         .packed_queries = true,
         .packed_keys = true,
         .bias = FATTN_BF16};
  for (const Layout& layout :
       {Layout{.order = "1032"}, Layout{.gap = 3, .offset = 1, .reversed = "3"}, Layout{.repeated = "12"}}) {
    c.layouts[FATTN_BIAS] = layout;
    check(c);
  }
}

TEST_CASE("Every score term at once", "[forward][tiles]") {
  Case c{.dtype = FATTN_F16,
         .heads = 4,
         .kv_heads = 2,
         .head_dim = 80,
         .queries = {90, 70},
         .keys = {140, 65},
         .causal = true,
         .left = 100,
         .softcap = 3,
         .alibi_rank = 1,
         .sinks = true,
         .bias = FATTN_F16,
         .mask = true,
         .segments = true};
  check(c);
  c.packed_queries = c.packed_keys = true;
  c.spare_rows = c.unowned_rows = 2;
  c.layouts = {{FATTN_MASK, {.order = "3210"}},
               {FATTN_SEGMENT_IDS_K, {.step = 3}},
               {FATTN_SINKS, {.step = 2}},
               {FATTN_CU_SEQLENS_Q, {.step = 2}},
               {FATTN_SEQUSED_K, {.reversed = "0"}}};
  check(c);
}

TEST_CASE("A block with one key shown is not skipped", "[forward]") {
  check({.queries = {150}, .keys = {300}, .mask = true}, show_few_keys);
  check({.queries = {150}, .keys = {300}, .bias = FATTN_BF16}, show_few_keys);
}

TEST_CASE("The bias of a sequence with no queries is padding", "[forward][tiles]") {
  check({.queries = {0, 65}, .keys = {70, 64}, .top_left = true, .bias = FATTN_F32});
}

TEST_CASE("Segment ids alone", "[forward]") {
  check({.heads = 1, .queries = {300, 80}, .segments = true});
  check({.heads = 1,
         .queries = {300, 80},
         .packed_queries = true,
         .packed_keys = true,
         .causal = true,
         .segments = true});
}

TEST_CASE("Zero, negative and large scales", "[forward]") {
  for (const float scale : {0.0F, -0.125F, 1e-30F, 3.0F}) {
    check({.queries = {70, 80}, .keys = {130, 20}, .scale = scale, .causal = true});
    check({.queries = {70}, .keys = {130}, .scale = scale, .sinks = true});
    check({.queries = {70}, .keys = {130}, .scale = scale, .bias = FATTN_BF16});
  }
}

TEST_CASE("Every tile candidate", "[forward]") {
  Case c = configured({.heads = 4,
                       .kv_heads = 2,
                       .queries = {270, 3},
                       .keys = {300, 140},
                       .packed_queries = true,
                       .packed_keys = true,
                       .causal = true,
                       .candidate = 0});
  for (; fattn_supported(test_device(), Problem(c).descriptor().get()) == FATTN_OK; ++c.candidate) {
    REQUIRE(c.candidate < 64);
    check(c);
  }
  CHECK(c.candidate > 0);
  check_refusal(fattn_supported(test_device(), Problem(c).descriptor().get()), FATTN_UNSUPPORTED,
                {"candidate"});
}

TEST_CASE("Float32 inputs on the CPU", "[forward]") {
  Case c{.dtype = FATTN_F32,
         .heads = 4,
         .kv_heads = 2,
         .head_dim = 59,
         .queries = {150, 70},
         .keys = {170, 65},
         .causal = true};
  if (!is_cpu(test_device())) {
    return check_refusal(fattn_supported(test_device(), Problem(c).descriptor().get()), FATTN_UNSUPPORTED,
                         {"f32"});
  }
  check(c);
  c.softcap = 3;
  c.alibi_rank = 1;
  c.bias = FATTN_F32;
  c.sinks = c.segments = true;
  check(c);
}

TEST_CASE("A few long packed sequences, which run longest first", "[forward][backward]") {
  check({.heads = 2,
         .kv_heads = 1,
         .head_dim = 32,
         .queries = {300, 0, 700, 5, 300, 290},
         .keys = {40, 9, 30, 1500, 0, 70},
         .packed_queries = true,
         .packed_keys = true,
         .backward = true});
}
