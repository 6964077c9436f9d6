// Head sizes, strides, alignment and 64-bit offsets.

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "support.h"

using namespace fattn::harness;

namespace {

// Gaps of poison follow each row, so a kernel that reads or writes a whole size class is caught.
Case with_head_size(fattn_dtype dtype, int head_dim, int value_dim) {
  Case c{.dtype = dtype,
         .head_dim = head_dim,
         .value_dim = value_dim,
         .queries = {70},
         .keys = {135},
         .causal = true};
  for (const fattn_role role : {FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT}) c.layouts[role].gap = 8;
  return c;
}

}  // namespace

TEST_CASE("Common head sizes", "[forward]") {
  const int size = GENERATE(8, 32, 56, 72, 96, 120, 256);
  check(with_head_size(size == 72 || size == 120 ? FATTN_F16 : FATTN_BF16, size, size));
}

TEST_CASE("A value head of another size", "[forward][tiles]") {
  check(with_head_size(FATTN_BF16, 192, 128));
  check(with_head_size(FATTN_BF16, 64, 56));
  check(with_head_size(FATTN_F16, 1, 59));
}

TEST_CASE("Every head size", "[.full][forward]") {
  const int size = GENERATE(range(1, 257));
  check(with_head_size(size / 8 % 2 == 0 ? FATTN_F16 : FATTN_BF16, size, size));
}

TEST_CASE("Every tile candidate of each head size", "[.full][forward]") {
  const int size = GENERATE(32, 64, 80, 96, 128, 160, 192, 256);
  Case c = configured({.dtype = FATTN_F16,
                       .head_dim = size,
                       .queries = {270},
                       .keys = {330},
                       .causal = true,
                       .candidate = 0});
  for (; fattn_supported(test_device(), Problem(c).descriptor().get()) == FATTN_OK; ++c.candidate) check(c);
  CHECK(c.candidate > 0);
}

TEST_CASE("Rows of ViT sizes with poison between them", "[forward]") {
  const int size = GENERATE(72, 59, 111);
  Case c = with_head_size(FATTN_F16, size, size);
  c.queries = c.keys = {5, 65};
  c.packed_queries = c.packed_keys = true;
  c.causal = false;
  const auto prepare = [](Problem& p) {
    p.fill(FATTN_Q, 0);
    p.fill(FATTN_V, [](Position at) { return at.row + 5 * at.sequence; });
  };
  check(c, prepare, [](Problem& p) {
    check_rows(p, FATTN_OUT, 0, std::vector<double>(5, 2));
    check_rows(p, FATTN_OUT, 1, std::vector<double>(65, 37));
  });
}

TEST_CASE("The layout does not change a bit of the result", "[forward]") {
  Case c{.dtype = FATTN_F16, .heads = 16, .head_dim = 128, .queries = {62}};
  const auto contiguous = result_bits(c, FATTN_OUT);
  c.layouts = {{FATTN_Q, {.order = "0213"}}, {FATTN_K, {.order = "0213"}}};
  CHECK((result_bits(c, FATTN_OUT) == contiguous));
}

TEST_CASE("Any outer strides", "[forward][tiles]") {
  const Case base{.heads = 4, .kv_heads = 2, .queries = {70, 70}, .keys = {90, 90}, .causal = true};
  for (const Layout& layout : {Layout{.order = "1023"}, Layout{.order = "2103", .gap = 24, .offset = 8},
                               Layout{.reversed = "012"}}) {
    Case c = base;
    for (const fattn_role role : {FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT}) c.layouts[role] = layout;
    c.layouts[FATTN_LSE] = {.order = "201", .gap = 1, .offset = 1, .reversed = layout.reversed};
    check(c);
  }
  for (const char* axes : {"0", "1", "2"}) {
    Case c = base;
    c.layouts = {{FATTN_Q, {.repeated = axes}}, {FATTN_K, {.repeated = axes}}, {FATTN_V, {.repeated = "02"}}};
    check(c);
  }
}

TEST_CASE("Any layout without the alignment promise", "[forward]") {
  Case c{.dtype = FATTN_F16, .queries = {70, 33}, .keys = {90, 70}, .aligned = false};
  for (const Layout& layout : {Layout{}, Layout{.gap = 1, .offset = 3}, Layout{.step = 2},
                               Layout{.order = "0231", .reversed = "3"}}) {
    for (const fattn_role role : {FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT}) c.layouts[role] = layout;
    check(c);
  }
}

// Hopper's copy engine is then asked for blocks that lie wholly outside the tensor.
TEST_CASE("Tiles that see no key, with rows far apart", "[forward][large][tiles]") {
  const fattn_role role = GENERATE(FATTN_Q, FATTN_K, FATTN_V);
  Case c{.queries = {300}, .keys = {3}, .causal = true};
  c.layouts[role] = {.order = "1023", .far_stride = role == FATTN_Q ? 1 << 22 : 1 << 29};
  check(c);
  c.spare_rows = role == FATTN_Q ? 300 : 1;
  check(c);
}

TEST_CASE("Offsets past 32 bits", "[forward][large][tiles]") {
  const fattn_role role = GENERATE(FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT);
  Case c{.queries = {70, 70}};
  c.layouts[role] = {.far_stride = (int64_t{1} << 31) + 64};
  check(c);
  c.layouts[role] = {.order = "2013", .far_stride = (int64_t{1} << 31) + 64};
  check(c);
  // Rows so far apart that one tile spans more than 4 GiB.
  c.layouts[role] = {.order = "1023", .far_stride = int64_t{5} << 23};
  check(c);
}
