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
};

// Turns scaled products into capped scores.
void apply_softcap(Scores& scores, float cap);

// Adds the bias and ALiBi, and sets whatever a mask hides to -inf.
void apply_masks(Scores& scores, const AttentionParams& p, fattn_dtype bias_type, const Sequence& s,
                 const Tile& tile);

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE
