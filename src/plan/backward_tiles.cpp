#include "plan/backward_tiles.h"

#include <algorithm>
#include <span>

#include "plan/forward_tiles.h"

namespace fattn {
namespace {

// A table's first row that reaches the larger head size applies. `lean` leaves registers for the addresses
// that a bias, a mask or unaligned tensors need, and for dropout and the softcap.
struct Row {
  int head_size;
  BackwardTiles plain, lean;
};

// clang-format off
// {waves, row tiles, columns, stages, resident, parts, reads ahead}: keys, queries
constexpr int L = SweepTile::kLate, R = SweepTile::kReloads, P = SweepTile::kPaired;
constexpr Row kVega[] = {
    { 64, {{ 4, 1,  16, 2, 1, 1, 0}, { 4, 1,  32, 2, 1, 1, 0}},
          {{ 4, 1,  16, 2, 1, 1, 0}, { 4, 1,  16, 2, 1, 1, 0}}},
    {128, {{ 4, 1,  16, P, 1, 1, 0}, { 4, 1,  16, 2, 1, 1, 0}},
          {{ 4, 1,  16, P, 1, 1, 0}, { 4, 1,  16, L, 1, 1, 0}}},
    {256, {{ 4, 1,  16, P, 1, 2, 0}, { 4, 1,  16, R, 1, 2, 0}},
          {{ 4, 1,  16, P, 1, 4, 0}, { 4, 1,  16, R, 1, 4, 0}}},
};
constexpr Row kCdna1[] = {
    { 64, {{ 4, 1,  32, 2, 1, 1, 2}, { 4, 1,  32, 2, 2, 1, 0}},
          {{ 4, 1,  32, 2, 1, 1, 0}, { 4, 1,  32, 2, 1, 1, 0}}},
    {128, {{ 8, 1,  32, P, 1, 1, 1}, { 4, 1,  32, 2, 1, 1, 2}},
          {{ 4, 1,  32, P, 1, 1, 0}, { 4, 1,  32, 2, 1, 1, 0}}},
    {256, {{ 4, 1,  32, 1, 1, 4, 0}, { 4, 1,  32, 1, 1, 2, 0}},
          {{ 4, 1,  32, L, 1, 4, 0}, { 4, 1,  32, L, 1, 2, 0}}},
};
constexpr Row kCdna2And3[] = {
    { 64, {{ 4, 1,  32, 1, 2, 1, 2}, { 4, 1,  32, 2, 3, 1, 1}},
          {{ 4, 1,  32, 2, 1, 1, 1}, { 4, 1,  32, 2, 2, 1, 1}}},
    {128, {{ 8, 1,  32, P, 1, 1, 2}, { 4, 1,  32, 1, 2, 1, 1}},
          {{ 8, 1,  32, P, 1, 1, 1}, { 4, 1,  32, 2, 1, 1, 1}}},
    {256, {{ 4, 1,  32, 1, 1, 2, 2}, { 4, 1,  32, 1, 1, 1, 2}},
          {{ 4, 1,  32, R, 1, 2, 1}, { 4, 1,  32, R, 1, 1, 1}}},
};
constexpr Row kCdna4[] = {
    { 64, {{ 4, 1,  32, 2, 2, 1, 2}, { 4, 1,  64, 2, 2, 1, 2}},
          {{ 4, 1,  32, 2, 1, 1, 1}, { 4, 1,  32, 2, 2, 1, 1}}},
    {128, {{ 8, 1,  64, P, 1, 1, 4}, { 4, 1,  32, 2, 2, 1, 4}},
          {{ 8, 1,  32, P, 1, 1, 1}, { 4, 1,  32, 2, 1, 1, 1}}},
    {256, {{ 4, 1,  32, P, 1, 1, 2}, { 4, 1,  32, 2, 1, 1, 2}},
          {{ 4, 1,  32, P, 1, 1, 1}, { 4, 1,  32, L, 1, 1, 1}}},
};
constexpr Row kRdna2[] = {
    { 64, {{ 8, 1,  16, 2, 1, 1, 0}, { 8, 1,  16, 2, 2, 1, 0}},
          {{ 8, 1,  16, 2, 1, 1, 0}, { 8, 1,  16, 2, 1, 1, 0}}},
    {128, {{ 8, 1,  16, P, 2, 1, 0}, { 8, 1,  16, 2, 1, 1, 0}},
          {{ 8, 1,  16, P, 1, 1, 0}, { 8, 1,  16, L, 1, 1, 0}}},
    {256, {{16, 1,  16, P, 1, 2, 0}, { 8, 1,  16, R, 1, 2, 0}},
          {{16, 1,  16, P, 1, 4, 0}, { 8, 1,  16, R, 1, 4, 0}}},
};
constexpr Row kRdna3[] = {
    { 64, {{ 8, 1,  32, 2, 2, 1, 1}, { 8, 1,  32, 2, 2, 1, 1}},
          {{ 8, 1,  16, 2, 1, 1, 1}, { 8, 1,  16, 2, 1, 1, 1}}},
    {128, {{16, 1,  32, P, 1, 1, 1}, { 8, 1,  32, 1, 2, 1, 1}},
          {{16, 1,  16, P, 1, 1, 1}, {16, 1,  16, L, 1, 1, 1}}},
    {192, {{16, 1,  16, P, 1, 1, 1}, {16, 1,  16, L, 1, 1, 1}},
          {{16, 1,  16, P, 1, 2, 1}, {16, 1,  16, L, 1, 2, 1}}},
    {256, {{16, 1,  16, P, 1, 2, 1}, {16, 1,  16, L, 1, 2, 1}},
          {{16, 1,  16, P, 1, 2, 1}, {16, 1,  16, R, 1, 2, 1}}},
};
constexpr Row kRdna4[] = {
    { 64, {{ 8, 1,  32, 2, 2, 1, 1}, { 8, 1,  32, 2, 2, 1, 1}},
          {{ 8, 1,  16, 2, 1, 1, 1}, { 8, 1,  16, 2, 1, 1, 1}}},
    {128, {{16, 1,  32, P, 1, 1, 1}, { 8, 1,  32, 1, 2, 1, 1}},
          {{16, 1,  16, P, 1, 1, 1}, {16, 1,  16, L, 1, 1, 1}}},
    {192, {{16, 1,  16, P, 1, 1, 1}, {16, 1,  16, L, 1, 1, 1}},
          {{16, 1,  16, P, 1, 2, 1}, {16, 1,  16, L, 1, 2, 1}}},
    {256, {{16, 1,  16, P, 1, 1, 1}, {16, 1,  32, R, 1, 1, 1}},
          {{16, 1,  16, P, 1, 2, 1}, {16, 1,  16, R, 1, 2, 1}}},
};
constexpr Row kAmpere[] = {
    { 64, {{ 4, 2,  16, 3, 2, 1, 0}, { 4, 2,  64, 2, 2, 1, 0}},
          {{ 4, 1,  32, 2, 2, 1, 0}, { 4, 1,  32, 2, 2, 1, 0}}},
    {128, {{ 8, 1,  32, 3, 1, 1, 0}, { 8, 1,  64, 2, 1, 1, 0}},
          {{ 4, 1,  16, 2, 2, 1, 0}, { 4, 1,  32, 2, 2, 1, 0}}},
    {256, {{ 8, 1,  16, 2, 1, 4, 0}, { 8, 1,  16, 2, 1, 2, 0}},
          {{ 8, 1,  16, 2, 1, 4, 0}, { 8, 1,  16, 2, 1, 4, 0}}},
};
// Its key kernels that add to dQ: for heads of up to 64 and up to 128, and the latter in 99 KiB.
constexpr SweepTile kAdding64{4, 2, 32, 2, 2, 1, 0}, kAdding128{8, 1, 64, 2, 1, 1, 0}, kAddingSmall{8, 1, 32, 3, 1, 1, 0};
constexpr Row kHopper[] = {
    { 64, {{ 8, 1, 128, 2, 1, 1, 0}, { 8, 1, 128, 3, 1, 1, 0}},
          {{ 8, 1, 128, 2, 1, 1, 0}, { 8, 1,  64, 3, 1, 1, 0}}},
    {128, {{ 8, 1,  64, 3, 1, 1, 0}, { 8, 1, 128, 2, 1, 1, 0}},
          {{ 8, 1,  64, 3, 1, 1, 0}, { 8, 1,  64, 3, 1, 1, 0}}},
    {192, {{ 8, 1,  64, 2, 1, 2, 0}, { 8, 1,  64, 2, 1, 1, 0}},
          {{ 8, 1,  32, 3, 1, 2, 0}, { 8, 1,  32, 3, 1, 1, 0}}},
    {256, {{ 8, 1,  32, 3, 1, 2, 0}, { 8, 1,  32, 3, 1, 1, 0}},
          {{ 8, 1,  32, 3, 1, 2, 0}, { 8, 1,  32, 3, 1, 1, 0}}},
};
// clang-format on

std::span<const Row> lockstep_table(Family family) {
  switch (family) {
    case Family::vega: return kVega;
    case Family::cdna1: return kCdna1;
    case Family::cdna2:
    case Family::cdna3: return kCdna2And3;
    case Family::cdna4: return kCdna4;
    case Family::rdna2: return kRdna2;
    case Family::rdna3: return kRdna3;
    case Family::rdna4: return kRdna4;
    default: return kAmpere;
  }
}

bool is_plain(const AttentionProblem& problem) {
  return problem.aligned && !problem.reads_score_tensors() && !problem.alters_weights();
}

BackwardTiles look_up(std::span<const Row> table, const AttentionProblem& problem) {
  const Row& row = *std::ranges::lower_bound(table, problem.widest_head(), {}, &Row::head_size);
  return is_plain(problem) ? row.plain : row.lean;
}

}  // namespace

BackwardTiles lockstep_backward_tiles(const AttentionProblem& problem, const Target& target) {
  BackwardTiles tiles = look_up(lockstep_table(target.family), problem);
  const int64_t widest = problem.widest_head();
  if (target.platform == Platform::cuda && is_plain(problem) && widest <= 128 &&
      !problem.descriptor.deterministic) {
    tiles.keys = widest <= 64 ? kAdding64 : target.shared_bytes > 128 << 10 ? kAdding128 : kAddingSmall;
    tiles.adds_queries = true;
  }
  if (problem.aligned || target.platform != Platform::hip) return tiles;
  // Unaligned elements arrive one to a register.
  for (SweepTile* tile : {&tiles.keys, &tiles.queries}) {
    if (tile->stages == SweepTile::kReloads) tile->parts *= 2;
    if (tile->stages > 0) tile->stages = SweepTile::kLate;
  }
  return tiles;
}

BackwardTiles hopper_backward_tiles(const AttentionProblem& problem) {
  BackwardTiles tiles = look_up(kHopper, problem);
  // Only the kernel that adds to dQ needs the wide block of small heads.
  if (problem.descriptor.deterministic && tiles.keys.columns > 64) tiles.keys = {8, 1, 64, 4, 1, 1, 0};
  // A block of dQ must be two squares of 64, one for each consumer group.
  tiles.adds_queries = !problem.descriptor.deterministic && tiles.keys.parts == 1 &&
                       tiles.keys.columns * divide_up<int64_t>(problem.options.head_dim, 64) == 128;
  return tiles;
}

SweepTile bias_gradient_tile(const AttentionProblem& problem, const Target& target) {
  const bool wide = problem.options.head_dim + problem.options.value_dim > 320;
  return {.waves = target.lanes == 64                  ? 4
                   : target.platform == Platform::cuda ? 8
                                                       : 16,
          .row_tiles = 1,
          .columns = tile_columns(target),
          .stages = target.platform == Platform::cuda ? 2
                    : wide                            ? SweepTile::kReloads
                                                      : SweepTile::kLate,
          .resident = 1,
          .parts = 1,
          .reads_ahead = target.has_matrix_unit() ? 1 : 0};
}

}  // namespace fattn
