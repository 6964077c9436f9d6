#include "plan/forward_tiles.h"

#include <algorithm>
#include <span>

namespace fattn {
namespace {

// A table's first row that reaches the larger head size applies.
template <class Tiles>
struct Row {
  int head_size;
  Tiles tiles;
};
using LockstepRow = Row<LockstepTiles>;

constexpr auto S = LockstepTile::kPlain, P = LockstepTile::kParksQueries, A = LockstepTile::kAlternates;

// clang-format off
// {waves, row tiles, keys, stages, resident, value parts, style, reads ahead}: large, small, split
constexpr LockstepRow kVega[] = {
    { 64, {{4, 1, 64, 2, 1, 1, S, 1}, {2, 1, 32, 1, 2, 1, S, 1}, {1, 1, 16, 1, 4, 1, S, 4}}},
    {128, {{4, 1, 32, 2, 1, 1, S, 1}, {2, 1, 16, 1, 2, 1, S, 0}, {1, 1, 16, 1, 4, 1, S, 4}}},
    {256, {{4, 1, 16, 2, 1, 2, S, 0}, {4, 1, 16, 2, 1, 2, S, 0}, {2, 1, 16, 1, 2, 2, S, 0}}},
};
constexpr LockstepRow kCdna1[] = {
    { 64, {{4, 1, 64, 1, 2, 1, S, 1}, {2, 1, 32, 1, 4, 1, S, 1}, {1, 1, 32, 1, 4, 1, S, 2}}},
    {128, {{4, 1, 64, 1, 1, 1, S, 2}, {2, 1, 32, 1, 2, 1, S, 2}, {1, 1, 32, 1, 3, 1, S, 2}}},
    {256, {{4, 1, 32, 1, 1, 1, S, 2}, {4, 1, 32, 1, 1, 1, S, 2}, {4, 1, 32, 1, 1, 2, S, 2}}},
};
constexpr LockstepRow kCdna2And3[] = {
    { 64, {{4, 1, 64, 1, 3, 1, S, 2}, {2, 1, 32, 1, 6, 1, S, 2}, {1, 1, 32, 1, 5, 1, S, 4}}},
    {128, {{4, 1, 32, 1, 2, 1, S, 3}, {2, 1, 32, 1, 3, 1, S, 3}, {1, 1, 32, 1, 3, 1, S, 4}}},
    {256, {{4, 1, 32, 1, 1, 1, S, 4}, {4, 1, 32, 1, 1, 1, S, 4}, {4, 1, 32, 1, 1, 1, S, 4}}},
};
constexpr LockstepRow kCdna4[] = {
    { 64, {{8, 1,128, 2, 1, 1, A, 4}, {4, 1, 64, 2, 3, 1, S, 2}, {1, 1, 32, 1, 8, 1, S, 4}}},
    {128, {{8, 1, 64, 2, 1, 1, A, 3}, {4, 1, 64, 2, 2, 1, S, 4}, {1, 1, 32, 1, 4, 1, S, 4}}},
    {256, {{4, 1, 32, 2, 1, 1, S, 4}, {4, 1, 32, 1, 1, 1, S, 4}, {4, 1, 32, 1, 1, 1, S, 4}}},
};
constexpr LockstepRow kRdna2[] = {
    { 64, {{8, 1, 32, 2, 2, 1, S, 0}, {4, 1, 16, 2, 4, 1, S, 0}, {1, 1, 16, 1, 8, 1, S, 2}}},
    {128, {{8, 1, 32, 2, 2, 1, S, 0}, {4, 1, 16, 2, 4, 1, S, 0}, {2, 1, 16, 1, 8, 1, S, 2}}},
    {256, {{8, 1, 16, 2, 2, 2, S, 0}, {8, 1, 16, 2, 2, 2, S, 0}, {4, 1, 16, 1, 4, 2, S, 2}}},
};
constexpr LockstepRow kRdna3[] = {
    { 64, {{8, 1, 64, 2, 2, 1, S, 2}, {4, 1, 32, 1, 6, 1, S, 1}, {2, 1, 16, 1, 8, 1, S, 1}}},
    {128, {{8, 1, 32, 2, 2, 1, S, 1}, {4, 1, 32, 1, 4, 1, S, 1}, {4, 1, 16, 1, 4, 1, S, 1}}},
    {256, {{8, 1, 32, 1, 2, 2, S, 1}, {4, 1, 16, 1, 4, 2, S, 1}, {4, 1, 16, 1, 4, 2, S, 1}}},
};
constexpr LockstepRow kRdna4[] = {
    { 64, {{4, 2, 32, 2, 4, 1, S, 1}, {4, 1, 32, 1, 6, 1, S, 1}, {2, 1, 16, 1, 8, 1, S, 2}}},
    { 80, {{4, 2, 32, 1, 4, 1, S, 1}, {4, 1, 32, 1, 4, 1, S, 2}, {2, 1, 16, 1, 8, 1, S, 2}}},
    {128, {{8, 1, 32, 2, 2, 1, S, 2}, {4, 1, 32, 1, 4, 1, S, 2}, {2, 1, 16, 1, 8, 1, S, 2}}},
    {256, {{8, 1, 16, 1, 2, 1, S, 1}, {4, 1, 16, 1, 4, 2, S, 2}, {4, 1, 16, 1, 4, 2, S, 2}}},
};
constexpr LockstepRow kAmpere[] = {
    { 32, {{4, 2, 64, 2, 3, 1, S, 0}, {4, 1, 32, 3, 6, 1, S, 0}, {1, 1, 32, 3, 8, 1, S, 0}}},
    { 64, {{4, 2, 64, 3, 2, 1, S, 0}, {4, 1, 32, 3, 4, 1, S, 0}, {1, 1, 32, 2, 8, 1, S, 0}}},
    { 96, {{4, 2, 64, 2, 2, 1, P, 0}, {4, 1, 32, 3, 4, 1, S, 0}, {1, 1, 32, 2, 5, 1, S, 0}}},
    {128, {{4, 2, 64, 2, 2, 1, P, 0}, {4, 1, 32, 3, 3, 1, S, 0}, {1, 1, 32, 2, 4, 1, S, 0}}},
    {256, {{8, 1, 32, 2, 1, 1, S, 0}, {4, 1, 32, 2, 2, 1, S, 0}, {2, 1, 16, 3, 4, 1, S, 0}}},
};
// {consumers, keys, stages, query stages, resident}: large, small
constexpr Row<HopperTiles> kHopper[] = {
    { 64, {{3, 128, 3, 2, 1}, {1, 64, 3, 2, 3}}},
    { 96, {{3,  96, 2, 2, 1}, {1, 64, 2, 2, 2}}},
    {128, {{2, 128, 2, 2, 1}, {1, 64, 2, 2, 2}}},
    {192, {{2,  96, 2, 1, 1}, {2, 96, 2, 1, 1}}},
    {256, {{2,  64, 2, 1, 1}, {2, 64, 2, 1, 1}}},
};
constexpr HopperTile kHopperPaged{2, 96, 3, 2, 1};
// clang-format on

std::span<const LockstepRow> lockstep_table(Family family) {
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

template <class Tiles>
Tiles look_up(std::span<const Row<Tiles>> table, const AttentionProblem& problem) {
  return std::ranges::lower_bound(table, problem.widest_head(), {}, &Row<Tiles>::head_size)->tiles;
}

// AMD's tables use every register that a plain kernel leaves.
void leave_room_for_options(LockstepTile& tile, const AttentionProblem& problem, const Target& target) {
  const bool options = problem.paged() || problem.quantized() || problem.alters_weights();
  // Without a matrix unit, an operand that is read ahead takes 32 registers, and widening bf16 as many.
  if (!target.has_matrix_unit() && (options || problem.types.input == FATTN_BF16)) tile.reads_ahead = 0;
  if (!options) return;
  tile.row_tiles = 1;
  tile.resident = std::clamp(512 / (tile.waves * target.lanes), 1, tile.resident);
}

// A bias, a mask, segment ids and unaligned tensors need an address for each element.
void leave_room_for_addresses(LockstepTile& tile, const AttentionProblem& problem, const Target& target) {
  const bool hip = target.platform == Platform::hip;
  tile.row_tiles = 1;
  tile.style = LockstepTile::kPlain;
  tile.keys = std::min(tile.keys, hip ? tile_columns(target) : 32);
  tile.reads_ahead = std::min(tile.reads_ahead, target.has_matrix_unit() ? 1 : 0);
  tile.waves = std::max(tile.waves / 2, 4);
  tile.resident = 1;
  const bool cdna = target.lanes == 64 && target.has_matrix_unit();  // has twice the registers
  if (hip && !cdna && problem.widest_head() > 128) tile.value_parts *= 2;
}

}  // namespace

int tile_rows(const Target& target) { return target.lanes / 2; }
int tile_columns(const Target& target) { return target.family == Family::vega ? 16 : tile_rows(target); }

LockstepTiles lockstep_tiles(const AttentionProblem& problem, const Target& target) {
  LockstepTiles tiles = look_up(lockstep_table(target.family), problem);
  const bool heavy = problem.reads_score_tensors() || !problem.aligned;
  for (LockstepTile* tile : {&tiles.large, &tiles.small}) {
    if (target.platform == Platform::hip && !heavy) leave_room_for_options(*tile, problem, target);
  }
  for (LockstepTile* tile : {&tiles.large, &tiles.small, &tiles.split}) {
    if (heavy) leave_room_for_addresses(*tile, problem, target);
    // These loads go through registers, which hold one block ahead.
    if (problem.quantized() || !problem.aligned) tile->stages = std::min(tile->stages, 2);
  }
  // An fp8 block is half the bytes, so twice the workgroups keep as many in flight.
  if (problem.quantized() && target.platform == Platform::cuda && tiles.split.waves == 1) {
    tiles.split.stages = 1;
    tiles.split.resident = 8;
  }
  return tiles;
}

HopperTiles hopper_tiles(const AttentionProblem& problem) {
  HopperTiles tiles = look_up<HopperTiles>(kHopper, problem);
  // Gathered rows take longer to arrive, so they get a third stage.
  if (problem.paged() && problem.widest_head() > 64 && problem.widest_head() <= 128)
    tiles.large = kHopperPaged;
  if (problem.reads_score_tensors()) tiles.large.keys = 64;
  return tiles;
}

}  // namespace fattn
