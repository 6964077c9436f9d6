#pragma once

#include "cpu/dispatch.h"
#include "kernels/attention/mask.h"
#include "plan/attention_types.h"

// The unit of the CPU device's work: some rows of one sequence and key head. Rows run over the queries and,
// within a query, over the heads of the group, so that a key is read once for them all.

namespace fattn::cpu {

inline constexpr int kTileRows = 192;  // whole panels in every instruction set
inline constexpr int kBlockKeys = 128;
inline constexpr int kLineFloats = 16;  // a cache line, and the widest vector

// An odd number of lines, so that a walk down a column uses every set of the cache.
FATTN_INLINE int padded_stride(int channels) { return (divide_up(channels, kLineFloats) | 1) * kLineFloats; }

struct Row {
  int query, head;
};

struct Tile {
  int sequence, kv_head;
  int first_row, rows;

  FATTN_INLINE Row row(const AttentionParams& p, int index) const {
    return {p.group.quotient(first_row + index),
            kv_head * p.group.value + p.group.remainder(first_row + index)};
  }
  FATTN_INLINE KeySpan keys(const AttentionParams& p, const Sequence& s, int first, int count) const {
    return key_span(p.shape, s, {row(p, first).query, row(p, first + count - 1).query + 1});
  }
};

// Hands out line-aligned pieces of a workspace. From address 0 it only measures.
struct Arena {
  u64 used;

  template <class T>
  FATTN_INLINE T* take(i64 count) {
    const u64 start = round_up<u64>(used, kLineFloats * sizeof(float));
    used = start + count * sizeof(T);
    return reinterpret_cast<T*>(start);
  }
  FATTN_INLINE u64 size_at_any_address() const { return used + kLineFloats * sizeof(float); }
};

}  // namespace fattn::cpu
