#pragma once

#include "cpu/simd/product.h"
#include "cpu/tile.h"

// Scores have a row for each key and a lane for each row of the tile, so softmax never crosses lanes.

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {

struct Scores {
  int first_row, rows;  // of the tile; at most kPanel
  Range keys;           // at most kBlockKeys
  alignas(64) float floats[(kBlockKeys + 2 * kLineFloats) * kPanel];

  FATTN_INLINE int vectors() const { return divide_up(rows, kLanes); }
  FATTN_INLINE Block block() { return {floats, kPanel}; }

  // Takes the panel at row `first`, and those keys of `block` that it may see. Returns their offset in the
  // block.
  FATTN_INLINE int select(const AttentionParams& p, const Sequence& s, const Tile& tile, int first,
                          Range block) {
    first_row = first;
    rows = lesser(kPanel, tile.rows - first);
    const Range seen = tile.keys(p, s, first, rows).some;
    keys = clipped(seen.begin, seen.end, block);
    if (keys.size() > 0) keys.begin -= (keys.begin - block.begin) % kRowStep;
    return keys.begin - block.begin;
  }
};

// Turns scaled products into capped scores.
void apply_softcap(Scores& scores, float cap);

// Adds the bias and ALiBi, and sets whatever a mask hides to -inf.
void apply_masks(Scores& scores, const AttentionParams& p, fattn_dtype bias_type, const Sequence& s,
                 const Tile& tile);

// Drops or scales up `values`, which lie as `scores` do. With no dropout it does nothing.
void apply_dropout(Block values, const Scores& scores, const AttentionParams& p, const Tile& tile);

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE
