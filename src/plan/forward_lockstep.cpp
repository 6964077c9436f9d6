#include <fmt/core.h>

#include "plan/forward_kernel.h"
#include "plan/tiling.h"

namespace fattn {
namespace {

class LockstepKernel final : public ForwardKernel {
 public:
  LockstepKernel(const AttentionProblem& problem, const Target& target, LockstepTile tile,
                 KernelList& kernels)
      : target_(target), lockstep_(problem, target, tile, false, kernels) {}

  std::string describe() const override { return lockstep_.describe(); }

  void run(const AttentionParams& params, int short_queries, char* /*workspace*/,
           const Call& call) const override {
    Tiling tiling = tile_rows_of(params.queries, params, params.group.value, lockstep_.rows, target_);
    tiling.short_queries = short_queries;
    call.launch(lockstep_.kernel, item_grid(tiling.items, lockstep_.value_parts),
                ForwardParams{params, tiling, {}, {}});
  }

 private:
  Target target_;
  Lockstep lockstep_;
};

}  // namespace

Lockstep::Lockstep(const AttentionProblem& problem, const Target& target, LockstepTile tile, bool splits,
                   KernelList& kernels)
    : tile(tile),
      rows(tile.waves * tile.row_tiles * (tile.narrow_rows > 0 ? tile.narrow_rows : tile_rows(target))) {
  const int head_dim = head_class(problem.options.head_dim);
  const int value_class = head_class(problem.options.value_dim);
  const int value_dim =
      tile.value_parts == 1 ? value_class : round_up(value_class / tile.value_parts, tile_columns(target));
  value_parts = divide_up(static_cast<int>(problem.options.value_dim), value_dim);

  const bool parks = tile.style == LockstepTile::kParksQueries;
  KernelSource source(splits ? "fattn_forward_split" : "fattn_forward", "kernels/schedule/lockstep.h",
                      "LockstepForward", tile.waves * target.lanes);
  if (tile.narrow_rows > 0) source.define("FATTN_TILE_ROWS", tile.narrow_rows);

  problem.set_features(source);
  source.set("kHeadDim", head_dim)
      .set("kValueDim", value_dim)
      .set("kRowTiles", tile.row_tiles)
      .set("kKeys", tile.keys)
      .set("kStages", tile.stages)
      .set("kLeanQueries", head_dim > 128 || !target.has_matrix_unit())
      .set("kParksQueries", parks)
      .set("kAlternates", tile.style == LockstepTile::kAlternates)
      .set("kReadsAhead", tile.reads_ahead)
      .set("kSplits", splits)
      .keep_resident(tile.resident);
  if (target.platform == Platform::cuda) {
    // WaveRows::Shared: the blocks, the queries, and the list of addresses.
    source.reserve_shared(tile.stages * tile.keys * 2 * (head_dim + value_dim) +
                          (parks ? 2 * rows * head_dim : 0) + (problem.paged() ? 32 * tile.keys : 128));
  }
  kernel = kernels.add(std::move(source));
}

std::string Lockstep::describe() const {
  return fmt::format("{}, {} rows by {} keys, {} waves, {} stages",
                     tile.style == LockstepTile::kAlternates ? "alternating" : "lockstep", rows, tile.keys,
                     tile.waves, tile.stages);
}

std::unique_ptr<ForwardKernel> make_lockstep_kernel(const AttentionProblem& problem, const Target& target,
                                                    LockstepTile tile, KernelList& kernels) {
  return std::make_unique<LockstepKernel>(problem, target, tile, kernels);
}

}  // namespace fattn
