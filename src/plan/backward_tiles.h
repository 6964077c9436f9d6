#pragma once

#include "plan/attention_problem.h"

// The tile tables of the backward kernels, one for each family.

namespace fattn {

// One kernel of kernels/attention/sweep.h.
struct SweepTile {
  int waves;        // that multiply
  int row_tiles;    // of a wave
  int columns;      // of a block
  int stages;       // buffers in shared memory, or one of the three below
  int resident;     // workgroups that should fit on a compute unit
  int parts;        // workgroups that share the channels of a gradient's row
  int reads_ahead;  // see multiply_block

  static constexpr int kLate = 0;      // one buffer, and no loads ahead of it
  static constexpr int kReloads = -2;  // the same, and the rows are loaded again for each block
  static constexpr int kPaired = -1;   // schedule/paired_backward.h
};

struct BackwardTiles {
  SweepTile keys, queries;
  bool adds_queries = false;  // the key kernel forms dQ too, and there is no other
};

BackwardTiles lockstep_backward_tiles(const AttentionProblem& problem, const Target& target);
BackwardTiles hopper_backward_tiles(const AttentionProblem& problem);
SweepTile bias_gradient_tile(const AttentionProblem& problem, const Target& target);

}  // namespace fattn
