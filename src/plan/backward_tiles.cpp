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
// {waves, row tiles, columns, stages, resident, parts}: keys, queries
constexpr Row kVega[] = {
    { 64, {{4, 1, 16, 2, 1},    {4, 1, 16, 2, 2}},    {{4, 1, 16, 2, 1},    {4, 1, 16, 2, 1}}},
    { 96, {{4, 1, 16, 2, 1},    {4, 1, 16, 2, 1}},    {{4, 1, 16, 2, 1, 2}, {4, 1, 16, 2, 1}}},
    {128, {{4, 1, 16, 2, 1, 2}, {4, 1, 16, 2, 1}},    {{4, 1, 16, 2, 1, 2}, {4, 1, 16, 2, 1}}},
    {256, {{8, 1, 16, 1, 1, 8}, {8, 1, 16, 1, 1, 4}}, {{8, 1, 16, 1, 1, 8}, {8, 1, 16, 1, 1, 8}}},
};
constexpr Row kCdna1[] = {
    { 64, {{4, 1, 32, 2, 1},    {4, 1, 32, 2, 2}},    {{4, 1, 32, 2, 1},    {4, 1, 32, 2, 1}}},
    {128, {{4, 1, 32, 1, 1},    {4, 1, 32, 2, 1}},    {{4, 1, 32, 1, 1},    {4, 1, 32, 2, 1}}},
    {256, {{4, 1, 32, 1, 1, 4}, {4, 1, 32, 1, 1, 2}}, {{4, 1, 32, 1, 1, 4}, {4, 1, 32, 1, 1, 2}}},
};
constexpr Row kCdna2And3[] = {
    { 64, {{4, 1, 32, 1, 2},    {4, 1, 32, 2, 2}},    {{4, 1, 32, 2, 1},    {4, 1, 32, 2, 1}}},
    {128, {{4, 1, 32, 1, 1},    {4, 1, 32, 1, 2}},    {{4, 1, 32, 1, 1},    {4, 1, 32, 2, 1}}},
    {256, {{4, 1, 32, 1, 1, 2}, {4, 1, 32, 1, 1}},    {{4, 1, 32, 1, 1, 4}, {4, 1, 32, 1, 1, 2}}},
};
constexpr Row kCdna4[] = {
    { 64, {{4, 1, 32, 2, 2},    {4, 1, 64, 2, 2}},    {{4, 1, 32, 2, 1},    {4, 1, 32, 2, 1}}},
    {128, {{4, 1, 64, 2, 1},    {4, 1, 32, 2, 2}},    {{4, 1, 32, 2, 1},    {4, 1, 32, 2, 1}}},
    {256, {{4, 1, 32, 2, 1, 2}, {4, 1, 32, 2, 1}},    {{4, 1, 32, 2, 1, 4}, {4, 1, 32, 2, 1, 2}}},
};
constexpr Row kRdna[] = {
    { 64, {{8, 1, 32, 2, 1},    {8, 1, 32, 2, 2}},    {{8, 1, 16, 2, 1},    {8, 1, 16, 2, 1}}},
    { 96, {{8, 1, 16, 2, 1},    {8, 1, 32, 2, 1}},    {{8, 1, 16, 2, 1, 2}, {8, 1, 16, 2, 1}}},
    {128, {{8, 1, 16, 2, 1},    {8, 1, 32, 2, 1}},    {{8, 1, 16, 2, 1, 2}, {8, 1, 16, 2, 1}}},
    {256, {{16, 1, 16, 1, 1, 4}, {16, 1, 16, 1, 1, 2}}, {{16, 1, 16, 1, 1, 8}, {16, 1, 16, 1, 1, 8}}},
};
constexpr Row kAmpere[] = {
    { 64, {{4, 1, 64, 2, 2},    {4, 2, 32, 3, 2}},    {{4, 1, 32, 2, 2},    {4, 1, 32, 2, 2}}},
    {128, {{4, 1, 32, 2, 2},    {4, 1, 64, 2, 2}},    {{4, 1, 16, 2, 2},    {4, 1, 32, 2, 2}}},
    {256, {{8, 1, 16, 2, 1, 4}, {8, 1, 16, 2, 1, 2}}, {{8, 1, 16, 2, 1, 4}, {8, 1, 16, 2, 1, 4}}},
};
constexpr Row kHopper[] = {
    { 64, {{8, 1, 128, 2, 1},   {8, 1, 128, 3, 1}},   {{8, 1, 128, 2, 1},   {8, 1, 64, 3, 1}}},
    {128, {{8, 1, 64, 3, 1},    {8, 1, 128, 2, 1}},   {{8, 1, 64, 3, 1},    {8, 1, 64, 3, 1}}},
    {192, {{8, 1, 64, 2, 1, 2}, {8, 1, 64, 2, 1}},    {{8, 1, 32, 3, 1, 2}, {8, 1, 32, 3, 1}}},
    {256, {{8, 1, 32, 3, 1, 2}, {8, 1, 32, 3, 1}},    {{8, 1, 32, 3, 1, 2}, {8, 1, 32, 3, 1}}},
};
// clang-format on

std::span<const Row> lockstep_table(Family family) {
  switch (family) {
    case Family::vega: return kVega;
    case Family::cdna1: return kCdna1;
    case Family::cdna2:
    case Family::cdna3: return kCdna2And3;
    case Family::cdna4: return kCdna4;
    case Family::rdna2:
    case Family::rdna3:
    case Family::rdna4: return kRdna;
    default: return kAmpere;
  }
}

BackwardTiles look_up(std::span<const Row> table, const AttentionProblem& problem) {
  const AttentionOptions& options = problem.options;
  const Row& row =
      *std::ranges::lower_bound(table, std::max(options.head_dim, options.value_dim), {}, &Row::head_size);
  const bool plain = problem.aligned && !problem.reads_score_tensors() && !problem.has(FATTN_ALIBI_SLOPES) &&
                     options.softcap == 0 && problem.descriptor.dropout == 0;
  return plain ? row.plain : row.lean;
}

}  // namespace

int tile_columns(const Target& target) { return target.family == Family::vega ? 16 : tile_rows(target); }

BackwardTiles lockstep_backward_tiles(const AttentionProblem& problem, const Target& target) {
  return look_up(lockstep_table(target.family), problem);
}

BackwardTiles hopper_backward_tiles(const AttentionProblem& problem) { return look_up(kHopper, problem); }

SweepTile bias_gradient_tile(const Target& target) {
  return {256 / target.lanes, 1, tile_columns(target), target.platform == Platform::cuda ? 2 : 1, 1};
}

}  // namespace fattn
