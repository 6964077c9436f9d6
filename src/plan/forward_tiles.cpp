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

// clang-format off
// {waves, row tiles, keys, stages, resident, value parts, parks queries}: large, small, split
constexpr LockstepRow kVega[] = {
    { 64, {{4, 1, 32, 2, 2},    {2, 1, 16, 2, 4},    {1, 1, 16, 1, 4}}},
    {128, {{4, 1, 16, 2, 1},    {2, 1, 16, 2, 2},    {2, 1, 16, 1, 2}}},
    {256, {{4, 1, 16, 2, 1, 2}, {4, 1, 16, 2, 1, 2}, {4, 1, 16, 1, 1, 2}}},
};
constexpr LockstepRow kCdna1[] = {
    { 64, {{4, 1, 64, 1, 2},    {2, 1, 32, 1, 4},    {1, 1, 32, 1, 4}}},
    {128, {{4, 1, 64, 1, 1},    {2, 1, 32, 1, 2},    {1, 1, 32, 1, 3}}},
    {256, {{4, 1, 32, 1, 1, 2}, {4, 1, 32, 1, 1, 2}, {4, 1, 32, 1, 1, 2}}},
};
constexpr LockstepRow kCdna2And3[] = {
    { 64, {{4, 1, 64, 1, 3}, {2, 1, 32, 1, 6}, {1, 1, 32, 1, 6}}},
    {128, {{8, 1, 64, 1, 1}, {2, 1, 32, 1, 3}, {1, 1, 32, 1, 3}}},
    {256, {{4, 1, 32, 1, 1}, {4, 1, 32, 1, 1}, {4, 1, 32, 1, 1}}},
};
constexpr LockstepRow kCdna4[] = {
    { 64, {{4, 1, 64, 2, 3}, {2, 1, 32, 1, 6}, {1, 1, 32, 1, 8}}},
    {128, {{4, 1, 64, 2, 2}, {2, 1, 32, 1, 4}, {1, 1, 32, 1, 4}}},
    {256, {{4, 1, 32, 2, 1}, {4, 1, 32, 1, 1}, {4, 1, 32, 1, 1}}},
};
constexpr LockstepRow kRdna2[] = {
    { 64, {{8, 1, 32, 2, 2},    {4, 1, 16, 2, 4},    {2, 1, 16, 1, 8}}},
    {128, {{8, 1, 16, 2, 2},    {4, 1, 16, 2, 4},    {4, 1, 16, 1, 4}}},
    {256, {{8, 1, 16, 2, 2, 2}, {4, 1, 16, 2, 4, 2}, {4, 1, 16, 1, 4, 2}}},
};
constexpr LockstepRow kRdna3[] = {
    { 64, {{8, 1, 64, 2, 2},    {4, 1, 32, 2, 4},    {2, 1, 16, 1, 8}}},
    {128, {{8, 1, 32, 2, 2},    {4, 1, 32, 1, 4},    {2, 1, 16, 1, 8}}},
    {256, {{8, 1, 32, 1, 2, 2}, {4, 1, 16, 1, 4, 2}, {4, 1, 16, 1, 4, 2}}},
};
constexpr LockstepRow kRdna4[] = {
    { 64, {{4, 2, 32, 2, 4},    {4, 1, 32, 2, 4},    {2, 1, 16, 1, 8}}},
    {128, {{8, 1, 32, 2, 2},    {4, 1, 32, 1, 4},    {2, 1, 16, 1, 8}}},
    {256, {{8, 1, 32, 1, 2, 2}, {4, 1, 16, 1, 4, 2}, {4, 1, 16, 1, 4, 2}}},
};
constexpr LockstepRow kAmpere[] = {
    { 32, {{4, 2, 64, 2, 3},          {4, 1, 32, 3, 6}, {1, 1, 32, 3, 8}}},
    { 64, {{4, 2, 64, 3, 2},          {4, 1, 32, 3, 4}, {1, 1, 32, 2, 8}}},
    { 96, {{4, 2, 64, 2, 2, 1, true}, {4, 1, 32, 3, 4}, {1, 1, 32, 2, 5}}},
    {128, {{4, 2, 32, 2, 2, 1, true}, {4, 1, 32, 3, 3}, {1, 1, 32, 2, 4}}},
    {256, {{8, 1, 32, 2, 1},          {4, 1, 32, 2, 2}, {2, 1, 16, 3, 4}}},
};
// {consumers, keys, stages, query stages, resident}: large, small
constexpr Row<HopperTiles> kHopper[] = {
    { 64, {{3, 128, 3, 2, 1}, {1, 64, 3, 2, 3}}},
    { 96, {{3,  96, 2, 2, 1}, {1, 64, 2, 2, 2}}},
    {128, {{2, 128, 2, 2, 1}, {1, 64, 2, 2, 2}}},
    {192, {{2,  96, 2, 1, 1}, {2, 96, 2, 1, 1}}},
    {256, {{2,  64, 2, 1, 1}, {2, 64, 2, 1, 1}}},
};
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
Tiles look_up(std::span<const Row<Tiles>> table, const AttentionOptions& options) {
  return std::ranges::lower_bound(table, std::max(options.head_dim, options.value_dim), {},
                                  &Row<Tiles>::head_size)
      ->tiles;
}

}  // namespace

int tile_rows(const Target& target) { return target.lanes / 2; }

LockstepTiles lockstep_tiles(const AttentionProblem& problem, const Target& target) {
  LockstepTiles tiles = look_up(lockstep_table(target.family), problem.options);
  for (LockstepTile* tile : {&tiles.large, &tiles.small, &tiles.split}) {
    // Addresses for each element take the registers that a wider block would.
    if (problem.reads_score_tensors() || !problem.aligned) {
      tile->row_tiles = 1;
      tile->parks_queries = false;
      tile->keys = std::min(tile->keys, target.platform == Platform::cuda ? 32 : tile_rows(target));
      tile->waves = std::max(tile->waves / 2, 4);
      tile->resident = 1;
    }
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
  HopperTiles tiles = look_up<HopperTiles>(kHopper, problem.options);
  if (problem.reads_score_tensors()) tiles.large.keys = 64;
  return tiles;
}

}  // namespace fattn
