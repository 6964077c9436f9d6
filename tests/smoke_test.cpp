// A few cases of each operation on few kernels: what every target and every compiler must pass.

#include "support.h"

using namespace fattn::harness;

TEST_CASE("Smoke: forward in bf16", "[smoke][forward]") {
  check({.heads = 4,
         .kv_heads = 2,
         .queries = {150, 1, 70},
         .keys = {170, 33, 0},
         .packed_queries = true,
         .packed_keys = true,
         .causal = true});
  check({.queries = {130}, .keys = {200}, .left = 70, .right = 9, .sinks = true});
  // A small call never takes the large tile by itself.
  check({.heads = 1, .head_dim = 128, .queries = {300}, .keys = {330}, .causal = true, .candidate = 0});
}

TEST_CASE("Smoke: forward in f16 with every score term", "[smoke][forward]") {
  check({.dtype = FATTN_F16,
         .head_dim = 80,
         .queries = {90, 70},
         .keys = {140, 65},
         .softcap = 3,
         .alibi_rank = 2,
         .bias = FATTN_F16,
         .mask = true,
         .segments = true});
}

TEST_CASE("Smoke: decode from a paged fp8 cache, with append and rotary", "[smoke][serving]") {
  check({.heads = 8,
         .kv_heads = 2,
         .head_dim = 128,
         .queries = {1, 1, 1},
         .keys = {700, 0, 37},
         .causal = true,
         .page_size = 16,
         .cache_dtype = FATTN_F8_E4M3FN,
         .descales = true,
         .appended = {1, 1, 1},
         .rotary_dim = 64,
         .splits = 3});
}

TEST_CASE("Smoke: backward in bf16", "[smoke][backward]") {
  check({.heads = 4,
         .kv_heads = 2,
         .queries = {150, 1, 70},
         .keys = {170, 33, 0},
         .packed_queries = true,
         .packed_keys = true,
         .causal = true,
         .backward = true});
}
