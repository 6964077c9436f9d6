// Seeded cases from the whole descriptor space. Each draws one kernel, then many calls that it can serve.

#include "harness/random.h"

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "support.h"

using namespace fattn::harness;

namespace {

// What a kernel is compiled for.
Case draw_kernel(Random& random) {
  Case c{.dtype = random.pick({FATTN_F16, FATTN_BF16})};
  c.head_dim =
      random.pick({64, 128, 8 * random.between(1, 32), 16 * random.between(1, 8), random.between(1, 256)});
  if (random.chance(0.15)) c.value_dim = 8 * random.between(1, 32);
  c.aligned = random.chance(0.85);
  if (random.chance(0.25)) c.softcap = 1;
  if (random.chance(0.25)) c.alibi_rank = 1;
  if (random.chance(0.25)) c.bias = random.pick({c.dtype, FATTN_F32});
  c.mask = random.chance(0.2);
  c.segments = random.chance(0.2);
  if (random.chance(0.15)) c.out_dtype = FATTN_F32;
  if (random.chance(0.3)) c.candidate = random.between(0, 3);

  const int use = random.between(0, 2);
  if (use == 0) {
    if (random.chance(0.7)) c.page_size = 1;
    if (random.chance(0.4)) c.cache_dtype = random.pick({FATTN_F8_E4M3FN, FATTN_F8_E4M3FNUZ, FATTN_F8_E5M2});
    c.appended = {0};
  } else if (use == 1) {
    c.backward = setting("FATTN_TEST_BACKWARD", 1) != 0;
    c.deterministic = random.chance(0.4) && c.backward;
    c.dbias = random.chance(0.6) && c.bias != kAbsent && c.backward;
    if (random.chance(0.3) && c.backward) c.dropout = 0.5F;
  }
  return c;
}

int draw_length(Random& random, int longest) {
  const int near_edge = 16 * random.pick({1, 2, 4, 8}) + random.between(-1, 1);
  return std::min(longest, random.pick({random.between(0, 2), near_edge, random.between(1, longest),
                                        random.between(1, longest)}));
}

void draw_batch(Random& random, Case& c, bool serving) {
  c.kv_heads = random.pick({1, 1, 2});
  c.heads = c.kv_heads * random.pick({1, 1, 2, 3, serving ? 8 : 1});
  const int longest_query = c.heads > 6 ? 5 : random.pick({serving ? 1 : 150, serving ? 4 : 70, 150});
  const bool square = !serving && random.chance(0.3);
  c.queries.clear();
  for (int b = random.between(1, 3); b > 0; --b) {
    c.queries.push_back(draw_length(random, longest_query));
    c.keys.push_back(square ? c.queries.back() : draw_length(random, longest_query < 9 ? 700 : 200));
  }
  c.packed_queries = random.chance(0.5);
  c.packed_keys = !serving && random.chance(c.packed_queries ? 0.9 : 0.1);
  c.spare_rows = random.pick({0, 0, 3});
  c.unowned_rows = random.pick({0, 0, 2});
  c.bound_factor = random.pick({1, 1, 1, 7});
}

void draw_scores(Random& random, Case& c) {
  if (random.chance(0.2)) c.scale = random.pick({0.0F, -0.1F, 0.02F, 0.3F});
  c.causal = random.chance(0.5);
  c.top_left = random.chance(0.25);
  if (random.chance(0.3)) c.left = draw_length(random, 200);
  if (random.chance(0.2)) c.right = draw_length(random, 200);
  if (random.chance(0.15)) c.chunk = draw_length(random, 200);
  if (c.softcap > 0) c.softcap = random.pick({0.7F, 5.0F, 50.0F});
  if (c.alibi_rank > 0) c.alibi_rank = random.between(1, 2);
  c.sinks = random.chance(0.25);
  for (const char axis : {'0', '1', '2', '3'}) {
    if ((c.mask || c.bias != kAbsent) && random.chance(axis == '3' ? 0.05 : 0.3)) c.broadcast += axis;
  }
  c.lse = c.backward || random.chance(0.8);
  c.query_spread = random.pick({1.0, 1.0, 0.1, 4.0});
}

void draw_cache(Random& random, Case& c) {
  if (c.page_size > 0) c.page_size = random.pick({1, 16, 16, 64, random.between(2, 300)});
  c.descales = c.cache_dtype != kAbsent && random.chance(0.8);
  c.batch_index = random.chance(0.3);
  for (size_t b = random.chance(0.3) ? c.queries.size() : 0; b > 0; --b)
    c.leftpad.push_back(draw_length(random, 70));
  c.appended.clear();
  if (random.chance(0.4)) return;
  c.appended = c.packed_queries ? c.queries : std::vector<int>(c.queries.size(), random.between(1, 5));
  if (c.head_dim < 2 || random.chance(0.5)) return;
  c.rotary_dim = 2 * random.pick({c.head_dim / 2, random.between(1, c.head_dim / 2)});
  c.rotary_interleaved = random.chance(0.5);
  c.rotary_offsets = random.chance(0.3);
}

void draw_layouts(Random& random, Case& c) {
  for (const fattn_role role :
       {FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT, FATTN_K_NEW, FATTN_DOUT, FATTN_DQ, FATTN_DK, FATTN_DV}) {
    if (random.chance(0.7)) continue;
    const int unit = c.aligned ? 16 : 1;
    c.layouts[role] = {.order = random.pick({"", "0213", "2013", "1023", c.aligned ? "" : "0231"}),
                       .gap = unit * random.between(0, 2),
                       .offset = unit * random.between(0, 3),
                       .reversed = random.pick({"", "", "", "0", "12"})};
  }
  if (random.chance(0.3)) c.layouts[FATTN_LSE] = {.order = "021", .offset = 1};
}

Case draw_call(Random& random, Case c) {
  const bool serving = !c.appended.empty();
  draw_batch(random, c, serving);
  draw_scores(random, c);
  if (serving) draw_cache(random, c);
  draw_layouts(random, c);
  if (c.dropout > 0) c.dropout = random.pick({0.1F, 0.5F});
  c.host_rng = c.dropout > 0 && random.chance(0.5);
  c.dlse = random.chance(0.3) && c.backward;
  c.dsinks = c.backward && c.sinks;
  if (c.dropout == 0) c.splits = random.pick({0, 0, 0, 1, 2, random.between(3, 128)});
  if (c.bound_factor > 1) c.splits = std::min(c.splits, 2);  // the workspace is their product
  c.batch_invariant = random.chance(0.15) && c.splits == 0;
  c.infinite_poison = random.chance(0.3);
  c.seed = random.between(0, 999);
  return c;
}

}  // namespace

TEST_CASE("Random cases match the oracle", "[random]") {
  const int first = setting("FATTN_TEST_SEED", 0);
  const int seed = GENERATE_COPY(range(first, first + setting("FATTN_TEST_KERNELS", 4)));
  INFO("FATTN_TEST_SEED=" << seed << " FATTN_TEST_KERNELS=1");
  Random random({seed});
  const Case kernel = draw_kernel(random);
  for (int call = setting("FATTN_TEST_CALLS", 10); call > 0; --call) {
    Case c = draw_call(random, kernel);
    // Only a candidate past the last may be refused, and planning must then refuse it too.
    while (c.candidate > 0) {
      const Desc desc = Problem(configured(c)).descriptor();
      if (fattn_supported(test_device(), desc.get()) == FATTN_OK) break;
      fattn_plan* plan = nullptr;
      check_refusal(fattn_plan_create(test_device(), desc.get(), &plan), FATTN_UNSUPPORTED, {"candidate"});
      --c.candidate;
    }
    check_drawn(c);
  }
}
