// One call for each kernel of each row of the tile tables. tools/scripts/attention_tests.sh reads the
// simulator's profiles of them, so each is long enough for its loop to be the hot one.

#include <catch2/generators/catch_generators.hpp>

#include "support.h"

using namespace fattn::harness;

namespace {

void check_row(int head_dim, bool featured) {
  Case c{.heads = 1, .head_dim = head_dim, .queries = {256}, .keys = {768}};
  if (featured) {
    c.softcap = 3;
    c.alibi_rank = 1;
    c.bias = FATTN_F32;
    c.mask = c.segments = c.sinks = true;
  }
  for (const int candidate : {0, 1}) {
    Case forward = c;
    forward.candidate = candidate;
    forward.splits = 1;
    forward.dropout = featured ? 0.1F : 0;
    forward.backward = candidate == 1;
    forward.dbias = forward.backward && featured;
    check(forward);
  }
  c.heads = 4;
  c.kv_heads = 1;
  c.queries = {1};
  c.splits = 2;
  c.page_size = featured ? 16 : 0;
  c.cache_dtype = featured ? FATTN_F8_E4M3FN : kAbsent;
  check(c);
}

}  // namespace

TEST_CASE("A sample of the tile tables", "[.tile-sample]") { check_row(128, false); }

TEST_CASE("Every row of the tile tables, with no features and with all", "[.tile-tables]") {
  const int head_dim = GENERATE(64, 80, 128, 192, 256);
  check_row(head_dim, GENERATE(false, true));
}
