// Attention over a KV cache.

#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "harness/random.h"
#include "support.h"

using namespace fattn::harness;

namespace {

Case decode() {
  return {.heads = 8,
          .kv_heads = 2,
          .queries = {1, 1, 1, 1},
          .keys = {300, 0, 17, 64},
          .causal = true,
          .page_size = 16};
}

// A prefill chunk, decodes, a speculative step and an idle sequence.
Case mixed_batch() {
  return {.heads = 4,
          .kv_heads = 2,
          .queries = {70, 1, 4, 0, 1},
          .keys = {50, 300, 90, 20, 0},
          .packed_queries = true,
          .causal = true,
          .page_size = 16,
          .appended = {70, 1, 4, 0, 1}};
}

Case fp8_decode(fattn_dtype dtype) {
  Case c = decode();
  c.head_dim = 128;
  c.cache_dtype = dtype;
  c.descales = true;
  return c;
}

}  // namespace

TEST_CASE("Any page size", "[serving][tiles]") {
  for (const int page_size : {1, 3, 16, 48, 64, 256, 1000}) {
    for (Case c : {decode(), mixed_batch()}) {
      c.page_size = page_size;
      c.infinite_poison = page_size % 3 == 0;
      check(c);
    }
  }
}

TEST_CASE("Pools in any layout", "[serving]") {
  for (Case c : {decode(), mixed_batch()}) {
    for (const char* order : {"2013", "0213"}) {
      c.layouts = {{FATTN_K, {.order = order}},
                   {FATTN_V, {.order = order, .gap = 8}},
                   {FATTN_PAGE_TABLE, {.order = "10", .gap = 1}}};
      check(c);
    }
    c.layouts = {};
    c.shared_pool = true;
    check(c);
  }
}

TEST_CASE("Sequences that share the pages of a prefix", "[serving]") {
  check(mixed_batch(), [](Problem& p) {
    Tensor& table = p[FATTN_PAGE_TABLE];
    for (int entry = 0; entry < 3; ++entry) {
      for (const int sequence : {0, 2}) table.set({sequence, entry}, table.get({1, entry}));
    }
  });
}

TEST_CASE("Cache rows by index, and left pads", "[serving][tiles]") {
  for (const int page_size : {0, 16}) {
    for (Case c : {decode(), mixed_batch()}) {
      c.page_size = page_size;
      c.spare_rows = c.packed_queries ? 3 : 0;
      c.batch_index = true;
      check(c);
      c.leftpad = {37, 5, 0, 16, 1};
      c.leftpad.resize(c.queries.size());
      c.left = 100;
      check(c);
    }
  }
}

TEST_CASE("Groups of any size in decode", "[serving][tiles]") {
  for (const int group : {1, 3, 7, 16, 20, 71}) {
    for (const int queries : {1, 3}) {
      check({.heads = 2 * group,
             .kv_heads = 2,
             .queries = {queries, queries},
             .keys = {130, 2},
             .causal = true,
             .sinks = true,
             .page_size = 16});
    }
  }
}

TEST_CASE("Append with rotary", "[serving]") {
  Case c = mixed_batch();
  c.rotary_interleaved = GENERATE(false, true);
  for (const int rotary_dim : {64, 32, 6}) {
    c.rotary_dim = rotary_dim;
    check(c);
  }
  c.rotary_dim = 48;
  c.leftpad = {3, 0, 20, 1, 7};
  check(c);
  c.rotary_offsets = true;
  c.rotary_dtype = FATTN_F32;
  check(c);
}

TEST_CASE("Queries turn at one position unless the mask is positional", "[serving]") {
  Case c{.queries = {5, 5}, .keys = {40, 9}, .appended = {3, 3}, .rotary_dim = 64};
  check(c);
  c.left = 20;
  check(c);
  c.left = -1;
  c.chunk = 16;
  check(c);
}

TEST_CASE("Forced splits", "[serving]") {
  for (const int splits : {1, 2, 5, 128}) {
    for (Case c : {decode(), mixed_batch()}) {
      c.splits = splits;
      c.sinks = splits == 5;
      c.left = splits == 2 ? 150 : -1;
      c.lse = splits != 128;
      check(c);
    }
  }
}

TEST_CASE("One long sequence among short ones", "[serving][tiles]") {
  Case c{.heads = 4,
         .kv_heads = 1,
         .queries = std::vector<int>(40, 1),
         .keys = std::vector<int>(40, 9),
         .page_size = 16};
  c.keys[23] = 5000;
  check(c);
}

TEST_CASE("More key blocks than a card has workers", "[.full][serving]") {
  check({.heads = 32, .queries = {1, 1, 1, 1, 1, 1}, .keys = {900, 0, 40, 2500, 333, 1}, .page_size = 16});
}

// ptxas 13.0 gives this kernel an illegal instruction if its copies take a cache policy.
TEST_CASE("Splits of small heads under a mask", "[serving]") {
  check({.heads = 2,
         .kv_heads = 1,
         .head_dim = 16,
         .queries = {1, 1},
         .keys = {129, 15},
         .alibi_rank = 1,
         .mask = true,
         .splits = 2});
}

TEST_CASE("Score terms over a cache", "[serving]") {
  for (Case c : {decode(), mixed_batch()}) {
    c.softcap = 3;
    c.alibi_rank = 2;
    c.sinks = c.mask = c.segments = true;
    c.bias = FATTN_F32;
    c.left = 200;
    c.splits = 2;
    c.leftpad.assign(c.queries.size(), 7);
    check(c);
  }
}

TEST_CASE("An fp8 cache", "[serving]") {
  Case c = fp8_decode(GENERATE(FATTN_F8_E4M3FN, FATTN_F8_E4M3FNUZ, FATTN_F8_E5M2));
  check(c);
  c.appended = {2, 2, 2, 2};
  c.rotary_dim = 64;
  c.infinite_poison = true;
  c.seed = 1;
  check(c);
  c.descales = false;
  check(c, [](Problem& p) {
    p.fill(FATTN_V_NEW,
           [](Position at) { return std::ldexp(at.channel % 2 == 0 ? 1.3 : -1.3, at.channel / 3 - 22); });
  });
}

TEST_CASE("Every finite fp8 code is read exactly", "[serving]") {
  const fattn_dtype dtype = GENERATE(FATTN_F8_E4M3FN, FATTN_F8_E4M3FNUZ, FATTN_F8_E5M2);
  const auto value = [&](Position at) {
    const double decoded = decode(dtype, 128 * at.sequence + at.channel);
    return std::isfinite(decoded) ? decoded : 0;
  };
  check(
      {.heads = 1, .head_dim = 128, .queries = {1, 1}, .page_size = 16, .cache_dtype = dtype},
      [&](Problem& p) { p.fill(FATTN_V, value); },
      [&](Problem& p) {
        for (int code = 0; code < 256; ++code) {
          const Position at{code / 128, 0, 0, code % 128};
          CHECK(p.get(FATTN_OUT, at) == value(at));
        }
      });
}

TEST_CASE("Prefill from an fp8 cache under f16", "[serving]") {
  Case c = mixed_batch();
  c.dtype = FATTN_F16;
  c.cache_dtype = FATTN_F8_E4M3FNUZ;
  c.descales = true;
  check(c);
}

TEST_CASE("A batch-invariant sequence has the same bits in any batch", "[serving]") {
  const int queries = GENERATE(1, 3, 40);
  const auto bits_in = [&](Case c, int place) {
    c.heads = 4;
    c.kv_heads = 1;
    c.packed_queries = c.causal = c.batch_invariant = true;
    c.page_size = 16;
    c.queries.insert(c.queries.begin() + place, queries);
    c.keys.insert(c.keys.begin() + place, 1500);
    Problem p(configured(c));
    for (const fattn_role role : {FATTN_Q, FATTN_K, FATTN_V}) {
      p.fill(role, [&](Position at) {
        return Random({role, at.sequence - place, at.row, at.head, at.channel}).normal();
      });
    }
    Call call(test_device(), p);
    call.run();
    report(call.verdict());
    std::vector<double> values;
    for (int n = 0; n < queries * 4 * 64; ++n) {
      for (const fattn_role role : {FATTN_OUT, FATTN_LSE})
        values.push_back(p.get(role, {place, n / 256, n / 64 % 4, n % 64}));
    }
    return values;
  };
  const auto alone = bits_in({.queries = {}}, 0);
  CHECK((bits_in({.queries = {}, .bound_factor = 20}, 0) == alone));
  CHECK((bits_in({.queries = {1, 1}, .keys = {4000, 3}}, 1) == alone));
  CHECK((bits_in({.queries = {90, 1}, .keys = {100, 30}}, 2) == alone));
  CHECK((bits_in({.queries = std::vector<int>(50, 1), .keys = std::vector<int>(50, 20)}, 31) == alone));
}

TEST_CASE("Pages and cache rows more than 4 GiB apart", "[serving][large]") {
  for (Case c : {decode(), mixed_batch()}) {
    c.shared_pool = true;
    c.layouts[FATTN_K].far_stride = int64_t{1} << 27;
    check(c);
  }
  Case c{.queries = {1, 1, 1},
         .keys = {0, 0, 0},
         .batch_index = true,
         .appended = {1, 1, 1},
         .shared_pool = true};
  c.layouts[FATTN_K].far_stride = int64_t{1} << 30;
  const auto prepare = [](Problem& p) {
    p[FATTN_CACHE_BATCH_INDEX].fill([](const Index& i) { return 4 - i[0]; });
    p.fill(FATTN_V_NEW, 5);
  };
  check(c, prepare, [](Problem& p) { check_rows(p, FATTN_OUT, 0, {5}); });
}

TEST_CASE("Pools too large to copy", "[serving][large]") {
  constexpr int64_t kPages = 8401239, kPageBytes = 8 * 64 * 2, kFourGiB = int64_t{1} << 32;
  const Buffer pool(test_device(), kPages * kPageBytes);
  // Copies the case's own small V pool to `offset`, and presents the memory from `base` on as both K and V.
  const auto run_in_pool = [&](Problem& p, int64_t base, int64_t first_page, int64_t pages) {
    const int64_t page_bytes = kPageBytes * p.spec().page_size;
    pool.write(base + first_page * page_bytes, p[FATTN_V].on_host(FATTN_V).data, p[FATTN_V].size() * 2);
    p[FATTN_PAGE_TABLE].fill(
        [&](const Index& i) { return p[FATTN_PAGE_TABLE].get(i) + static_cast<double>(first_page); });
    Call call(test_device(), p);
    call.upload();
    std::vector<fattn_tensor> tensors = call.arguments();
    for (const fattn_role role : {FATTN_K, FATTN_V}) {
      argument(tensors, role).data = pool.data() + base;
      argument(tensors, role).shape[0] = pages;
    }
    succeed(execute(call, tensors));
    call.download();
  };

  for (const int64_t page : {int64_t{16435}, kPages - 1}) {
    Problem p(configured({.heads = 8, .keys = {1}, .page_size = 1}));
    const int64_t own_pages = p[FATTN_V].extent(0);
    p[FATTN_PAGE_TABLE].set({0, 0}, static_cast<double>(own_pages - 1));
    p.fill(FATTN_V, 1);
    run_in_pool(p, 0, page + 1 - own_pages, kPages);
    check_rows(p, FATTN_OUT, 0, {1});
  }

  Problem p(configured({.heads = 8, .keys = {64}, .page_size = 16}));
  average_key_index(p);
  const auto boundary =
      static_cast<int64_t>(2 * kFourGiB - reinterpret_cast<uintptr_t>(pool.data()) % kFourGiB);
  run_in_pool(p, boundary - 56 * kPageBytes, 0, p[FATTN_V].extent(0));
  check_rows(p, FATTN_OUT, 0, {31.5});
}
