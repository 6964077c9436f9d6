#pragma once

#include "kernels/attention/launch.h"

// How a backward call is cut into workgroups, and what its kernels pass each other in the workspace. Shared
// by the planner and the kernels.
//
//   P  = exp(score - LSE)                    dV = P^T dO
//   dP = dO V^T                              dK = scale dS^T Q
//   dS = P (dP - delta)                      dQ = scale dS K
//   delta = rowsum(dO O) - dLSE

namespace fattn {

// The largest magnitudes of one sequence and key head, as the bits of floats. See GradientScales.
struct GradientRanges {
  u32 dout, value, dlse;
};

inline constexpr int kGradientTickets = 4;  // two parts of two kernels

// Arrays over (head, padded row). Each sequence begins on a multiple of Config::kPadRows and is padded to
// one, so a block of them is whole and aligned.
struct GradientWorkspace {
  i64 padded_rows;
  float* shifts;  // P = exp2(score * log2(e) - shift); +inf for a row with no weights
  float* deltas;
  float* sink_terms;              // each row's share of its sink's gradient
  float* query_sums;              // dQ, where the key kernel adds to it: see query_sums.h
  GradientRanges* ranges;         // (sequence, key head)
  int* tickets;                   // kGradientTickets of them, where the workgroups stay resident
  HeadView staged_dout;           // in the input type, where the caller's is f32 or must be rescaled
  HeadView dk_shares, dv_shares;  // as dK and dV, with a head for each share of a group
};

// The jobs of the row kernel, in the order of a call.
enum class RowStep : int { kMeasureDout, kMeasureValues, kPrepare, kStoreQueries, kSumShares, kSumSinks };

struct GradientParams {
  BackwardParams backward;
  GradientWorkspace workspace;
  Tiling tiling;
  RowStep step;
  Divisor swept_heads;  // query heads of one sweep of keys: the whole group, or a share of it
};

// A workgroup of the bias kernel owns one tile of queries by this many keys of the gradient, or all of an
// axis that is summed over.
inline constexpr int kBiasGradientKeys = 512;

struct HopperGradientParams {
  TensorMap head_rows, value_rows, head_columns, value_columns;  // see Sweep
  GradientParams gradient;
  Dealing dealing;
  bool mapped;  // if not, the copy engine cannot describe some tensor, and a warp does the copying
};

}  // namespace fattn
