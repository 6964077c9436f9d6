#pragma once

#include "cpu/tile.h"

// What attention.cpp, which shares out the work, asks of simd/forward.cpp, which does it.

namespace fattn::cpu {

// One thread's memory.
struct ForwardScratch {
  float *queries, *outputs, *keys, *values;

  FATTN_INLINE static ForwardScratch in(Arena& arena, int head_dim, int value_dim) {
    const int key_floats = padded_stride(head_dim), value_floats = padded_stride(value_dim);
    return {arena.take<float>(kTileRows * key_floats), arena.take<float>(kTileRows * value_floats),
            arena.take<float>(kBlockKeys * key_floats), arena.take<float>(kBlockKeys * value_floats)};
  }
};

// A row's result over part of its keys is its largest score, its sum of weights and its weighted sum of
// values. An LSE in their place would round away the sum when the scores are large.
enum PartField { kPartLargest, kPartSum, kPartValues };

struct ForwardTask {
  Tile tile;
  int part, parts;  // of the tile's keys
  float* results;   // (part, row, field), if there are several parts
};

struct ForwardCall {
  const AttentionParams& params;
  const AttentionTypes& types;
};

// With one part, this writes the output.
template <Isa>
void attend(const ForwardCall& call, const ForwardTask& task, const ForwardScratch& scratch);

template <Isa>
void join_parts(const ForwardCall& call, const ForwardTask& task);

// Gives `queries` of the tile's sequence and key head a constant output and LSE.
template <Isa>
void fill_queries(const ForwardCall& call, const Tile& tile, Range queries, float out, float lse);

}  // namespace fattn::cpu
