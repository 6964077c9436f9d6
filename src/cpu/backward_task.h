#pragma once

#include "cpu/tile.h"

// What attention_backward.cpp, which shares out the work, asks of simd/backward.cpp, which does it.
//
// A task is a tile of queries: it owns their dQ, and adds to the dK and dV of every key that they see. Tasks
// that add to the same sums form a chain and take turns key by key. So each score is computed once, the tasks
// overlap, and the order of every sum is the same on any number of threads.

namespace fattn::cpu {

inline constexpr int kGradientTileRows = 96;  // half the forward's, as it keeps twice as much for each row
inline constexpr int kAllKeys = 0x7fffffff;

// One thread's memory.
struct BackwardScratch {
  float *query_panels, *dout_panels, *dq_panels;
  float *query_rows, *dout_rows, *keys, *values;
  float *weights, *dscores;  // (key, row)

  FATTN_INLINE static BackwardScratch in(Arena& arena, int head_dim, int value_dim) {
    const int key_floats = padded_stride(head_dim), value_floats = padded_stride(value_dim);
    return {arena.take<float>(kTileRows * key_floats),
            arena.take<float>(kTileRows * value_floats),
            arena.take<float>(kTileRows * key_floats),
            arena.take<float>(kGradientTileRows * key_floats),
            arena.take<float>(kGradientTileRows * value_floats),
            arena.take<float>(kBlockKeys * key_floats),
            arena.take<float>(kBlockKeys * value_floats),
            arena.take<float>(kBlockKeys * padded_stride(kGradientTileRows)),
            arena.take<float>(kBlockKeys * padded_stride(kGradientTileRows))};
  }
};

// A row holds a key's dK and then its dV. A product may add zeros to a few rows past the last key.
FATTN_INLINE int key_sum_stride(int head_dim, int value_dim) {
  return padded_stride(round_up(head_dim, kLineFloats) + value_dim);
}
FATTN_INLINE i64 key_sum_floats(i64 keys, int head_dim, int value_dim) {
  return (keys + kLineFloats) * key_sum_stride(head_dim, value_dim);
}

struct BackwardTask {
  Tile tile;
  float* key_sums;
  bool is_first, is_last;  // of its sequence and key head: they clear the sums, and write them out
  BackwardTask* previous;  // in its chain. It has started, as tasks are handed out in order
  int finished_keys;       // below this, it and all before it in the chain will add no more

  void wait_for_turn(int key_end) const;
  void pass_turn(int key_end);
};

struct BackwardCall {
  const BackwardParams& params;
  const AttentionTypes& types;
};

template <Isa>
void differentiate(const BackwardCall& call, BackwardTask& task, const BackwardScratch& scratch);

template <Isa>
void differentiate_sink(const BackwardCall& call, int head);

}  // namespace fattn::cpu
