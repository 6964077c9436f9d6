// Lengths, indices and page ids are read on the device, where no status can refuse them.

#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <cstdlib>

#include "harness/random.h"
#include "harness/roles.h"
#include "support.h"

using namespace fattn::harness;

namespace {

void check_middle_is_nan(Case c, fattn_role role, const Index& index, int value) {
  CAPTURE(role, value);
  check(
      c, [&](Problem& p) { p[role].set(index, value); },
      [](Problem& p) {
        CHECK(std::isnan(p[FATTN_OUT].get(p.sequence(1).query_slot.at(0, 0))));
        CHECK(std::isfinite(p.get(FATTN_OUT, {2, 0, 0, 0})));
      });
}

Case cached(int queries, int splits) {
  return {.heads = 4,
          .kv_heads = 2,
          .queries = {queries, queries, queries},
          .keys = {90, 100, 20},
          .causal = true,
          .page_size = 16,
          .batch_index = true,
          .leftpad = {0, 3, 1},
          .appended = {2, 2, 2},
          .splits = splits,
          .bound_factor = 2};
}

// Junk can make slots overlap, so that two workgroups write one row. The simulator would stop there.
struct AllowGlobalRaces {
  const std::string before = std::getenv(kChecks) ? std::getenv(kChecks) : "all";
  static constexpr const char* kChecks = "FATTN_SIM_CHECKS";

  AllowGlobalRaces() { setenv(kChecks, (before + ",-global-races").c_str(), 1); }
  ~AllowGlobalRaces() { setenv(kChecks, before.c_str(), 1); }
};

// Results are unspecified, but inputs and gaps stay as they were, and a bounds checker sees no stray access.
void check_survives(const Case& c, const std::vector<fattn_role>& roles, int round) {
  Problem p(configured(c));
  Random random({round});
  for (const fattn_role role : roles) {
    p[role].fill([&](const Index& i) {
      const int junk = random.pick(
          {-1, 0, INT32_MAX, INT32_MIN, 1 << 30, random.between(-50, 400), random.between(0, 60)});
      return random.chance(0.5) ? junk : p[role].get(i);
    });
  }
  Call call(test_device(), p);
  const AllowGlobalRaces allow;
  call.run();
  for (auto& [role, tensor] : p.tensors()) {
    const bool written = is_result(role) || ((role == FATTN_K || role == FATTN_V) && p.has(FATTN_K_NEW));
    for (int64_t n = 0; written && n < tensor.size(); ++n) tensor.accept_write(tensor.index_of(n));
    CAPTURE(round, role);
    CHECK(tensor.stray_writes().empty());
  }
}

Case with_gaps(Case c) {
  for (const fattn_role role : {FATTN_K, FATTN_V, FATTN_OUT, FATTN_LSE, FATTN_DQ, FATTN_DK, FATTN_DV})
    c.layouts[role] = {.gap = 8, .offset = 1024};
  return c;
}

}  // namespace

TEST_CASE("A length out of range gives its sequence NaN", "[forward][tiles]") {
  const bool packed = GENERATE(false, true);
  const Case c{.queries = {70, 70, 9},
               .keys = {30, 80, 40},
               .packed_queries = packed,
               .packed_keys = packed,
               .spare_rows = 1};
  for (const int length : {-1, 82, INT32_MAX, INT32_MIN}) {
    for (const fattn_role role : {FATTN_SEQUSED_Q, FATTN_SEQUSED_K})
      check_middle_is_nan(c, role, {1}, length);
  }
}

TEST_CASE("A packed sequence past the plan's bounds gets NaN", "[forward]") {
  const Case c{.queries = {70, 400, 9}, .keys = {30, 200, 40}, .packed_queries = true, .packed_keys = true};
  const auto inspect = [](Problem& p) { CHECK(std::isnan(p.get(FATTN_OUT, {1, 399, 1, 63}))); };
  check(c, [](Problem& p) { p.max_query_length = 70; }, inspect);
  check(c, [](Problem& p) { p.max_key_length = 199; }, inspect);
}

TEST_CASE("A bad cache length, row or pad touches no other sequence", "[serving]") {
  Case c = cached(GENERATE(1, 40), GENERATE(0, 3));
  for (const int page_size : {0, 16}) {
    c.page_size = page_size;
    // 111 keys fit in the pages, but the append does not.
    for (const int length : {-1, 111, INT32_MAX}) check_middle_is_nan(c, FATTN_SEQUSED_K, {1}, length);
    for (const int row : {-1, 5}) check_middle_is_nan(c, FATTN_CACHE_BATCH_INDEX, {1}, row);
    for (const int pad : {-1, 104}) check_middle_is_nan(c, FATTN_CACHE_LEFTPAD, {1}, pad);
  }
}

TEST_CASE("A rotary position past the tables gives NaN", "[serving]") {
  Case c = cached(1, 0);
  c.rotary_dim = 32;
  c.rotary_offsets = true;
  for (const int base : {-1, 105, INT32_MAX}) check_middle_is_nan(c, FATTN_ROTARY_OFFSETS, {1}, base);
}

TEST_CASE("A needed page outside the pool gives NaN", "[serving]") {
  Case c = cached(GENERATE(1, 40), GENERATE(0, 3));
  c.batch_index = false;
  const auto pages = static_cast<int>(Problem(c)[FATTN_K].extent(0));
  check_middle_is_nan(c, FATTN_PAGE_TABLE, {1, 0}, -1);
  check_middle_is_nan(c, FATTN_PAGE_TABLE, {1, 3}, pages);
  check_middle_is_nan(c, FATTN_PAGE_TABLE, {1, 6}, INT32_MAX);
}

TEST_CASE("Pages behind the window may be gone", "[serving][tiles]") {
  const int queries = GENERATE(1, 40);
  for (const int page_size : {1, 16}) {
    const auto free_old_pages = [&](Problem& p) {
      const int first_seen = 300 - queries - 70;
      p.transform(FATTN_V, [&](Position at, double value) {
        return at.row < first_seen / page_size * page_size ? kNaN : value;
      });
      for (int entry = 0; entry < first_seen / page_size; ++entry)
        p[FATTN_PAGE_TABLE].set({0, entry}, entry % 2 == 0 ? -1 : 0);
    };
    check({.queries = {queries}, .keys = {300}, .causal = true, .left = 70, .page_size = page_size},
          free_old_pages);
  }
}

TEST_CASE("Junk cu_seqlens stay inside the tensors", "[forward][tiles]") {
  const Case c =
      with_gaps({.queries = {70, 3, 40, 9}, .packed_queries = true, .packed_keys = true, .causal = true});
  for (int round = 0; round < 8; ++round) check_survives(c, {FATTN_CU_SEQLENS_Q, FATTN_CU_SEQLENS_K}, round);
}

TEST_CASE("Junk cu_seqlens stay inside the tensors when sequences are sorted", "[backward]") {
  const Case c = with_gaps({.heads = 1,
                            .queries = {600, 3, 200},
                            .packed_queries = true,
                            .packed_keys = true,
                            .causal = true,
                            .backward = true});
  for (int round = 0; round < 4; ++round) check_survives(c, {FATTN_CU_SEQLENS_Q, FATTN_CU_SEQLENS_K}, round);
}

TEST_CASE("Junk in every table of a cache stays inside the tensors", "[serving]") {
  Case c = with_gaps(cached(GENERATE(1, 40), 0));
  c.packed_queries = true;
  c.rotary_dim = 32;
  const std::vector<fattn_role> tables{FATTN_CU_SEQLENS_Q, FATTN_CU_SEQLENS_NEW,    FATTN_SEQUSED_K,
                                       FATTN_PAGE_TABLE,   FATTN_CACHE_BATCH_INDEX, FATTN_CACHE_LEFTPAD};
  for (int round = 0; round < 12; ++round) {
    c.splits = round % 3;
    check_survives(c, {tables[round % 6], tables[round / 2]}, round);
  }
}

TEST_CASE("Backward with lengths out of range", "[backward]") {
  const Case c = with_gaps({.queries = {70, 70, 9},
                            .keys = {30, 80, 40},
                            .packed_queries = true,
                            .packed_keys = true,
                            .spare_rows = 1,
                            .backward = true});
  for (const fattn_role role : {FATTN_SEQUSED_Q, FATTN_SEQUSED_K}) check_middle_is_nan(c, role, {1}, 1000);
  for (int round = 0; round < 6; ++round) check_survives(c, {FATTN_CU_SEQLENS_Q, FATTN_CU_SEQLENS_K}, round);
}
