#pragma once

#include "plan/attention_problem.h"

// The tile tables of the forward kernels, one for each family.

namespace fattn {

struct LockstepTile {
  int waves;
  int row_tiles;    // of a wave
  int keys;         // of a block
  int stages;       // buffers in shared memory
  int resident;     // workgroups that should fit on a compute unit
  int value_parts;  // workgroups that share the channels of an output row
  enum Style {
    kPlain,
    kParksQueries,  // in shared memory
    kAlternates,    // two halves of the waves run out of step
  } style;
  int reads_ahead;      // operands on their way from shared memory; 0 leaves that to the compiler
  int narrow_rows = 0;  // of a matrix tile, where that is fewer than usual: see arch/dot.h
};

struct LockstepTiles {
  LockstepTile large;  // for long sequences that fill the card
  LockstepTile small;
  LockstepTile split;  // for few queries; `waves` is the least
};

struct HopperTile {
  int consumers;  // groups of 64 rows
  int keys;
  int stages, query_stages;
  int resident;
};

struct HopperTiles {
  HopperTile large, small;
};

// The shape of the family's matrix tile.
int tile_rows(const Target& target);
int tile_columns(const Target& target);

LockstepTiles lockstep_tiles(const AttentionProblem& problem, const Target& target);
HopperTiles hopper_tiles(const AttentionProblem& problem);

}  // namespace fattn
