#pragma once

#include "plan/attention_problem.h"

// The tile tables of the forward kernels, one for each family.

namespace fattn {

struct LockstepTile {
  int waves;
  int row_tiles;               // of a wave
  int keys;                    // of a block
  int stages;                  // buffers in shared memory
  int resident;                // workgroups that should fit on a compute unit
  int value_parts = 1;         // workgroups that share the channels of an output row
  bool parks_queries = false;  // in shared memory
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

// Rows of the family's matrix tile.
int tile_rows(const Target& target);

LockstepTiles lockstep_tiles(const AttentionProblem& problem, const Target& target);
HopperTiles hopper_tiles(const AttentionProblem& problem);

}  // namespace fattn
