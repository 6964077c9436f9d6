#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "plan/forward_kernel.h"
#include "plan/tensor_map.h"
#include "plan/tiling.h"

namespace fattn {
namespace {

constexpr int kGroupRows = 64, kGroupThreads = 128;

// Without a mask or lengths, every item takes equally long.
bool items_differ(const AttentionParams& params) {
  const MaskShape& shape = params.shape;
  return shape.left != kUnbounded || shape.right != kUnbounded || shape.chunk.value != 0 ||
         params.queries.starts || params.queries.used || params.keys.starts || params.keys.used;
}

// Short tiles pass faster than they can be found one by one.
void bundle_units(HopperForwardParams& params) {
  constexpr int kMostUnits = 4, kLeastRounds = 6;
  Tiling& tiling = params.tiling;
  int units = std::clamp(tiling.items / (params.dealing.workgroups * kLeastRounds), 1, kMostUnits);
  while (tiling.units.value % units != 0) --units;
  params.item_units = units;
  tiling.units = Divisor::of(tiling.units.value / units);
  tiling.section = divide_up(tiling.section, units);
  tiling.items /= units;
}

class HopperKernel final : public ForwardKernel {
 public:
  HopperKernel(const AttentionProblem& problem, const Target& target, HopperTile tile, KernelList& kernels)
      : target_(target), tile_(tile), gathers_(problem.paged()) {
    const int head_dim = head_class(problem.options.head_dim),
              value_dim = head_class(problem.options.value_dim);
    const int key_bytes = 2 * round_up(head_dim, 64), value_bytes = 2 * round_up(value_dim, 64);
    KernelSource source("fattn_forward_hopper", "kernels/schedule/producer_consumer.h",
                        "ProducerConsumerForward", (tile.consumers + 1) * kGroupThreads);
    problem.set_features(source);
    source.set("kHeadDim", head_dim)
        .set("kValueDim", value_dim)
        .set("kKeys", tile.keys)
        .set("kStages", tile.stages)
        .set("kQueryStages", tile.query_stages)
        .set("kSplits", false)
        .keep_resident(tile.resident)
        .reserve_shared(tile.query_stages * rows() * key_bytes +
                        tile.stages * tile.keys * (key_bytes + value_bytes) + 1024);
    kernel_ = kernels.add(std::move(source));
  }

  std::string describe() const override {
    return fmt::format("wgmma, {} rows by {} keys, {} stages", rows(), tile_.keys, tile_.stages);
  }

  bool takes(const AttentionParams& p) const override {
    return gathers_ ||
           (mapped_queries(p.q, p, p.head_dim).describable() &&
            mapped_keys(p.k, p, p.head_dim).describable() && mapped_keys(p.v, p, p.value_dim).describable() &&
            p.queries.max_length > 0 && p.keys.max_length > 0);
  }

  void run(const AttentionParams& p, int short_queries, char* workspace, const Call& call) const override {
    // A box holds whole queries, so the heads packed must divide its rows.
    const int pack = gathers_ ? p.group.value : std::gcd(p.group.value, kGroupRows);
    HopperForwardParams params{.q = {},
                               .k = {},
                               .v = {},
                               .attention = p,
                               .tiling = tile_rows_of(p.queries, p, pack, rows(), target_),
                               .dealing = {},
                               .item_units = 1};
    if (!gathers_) {
      params.q = mapped_queries(p.q, p, p.head_dim).encode(pack, rows() / pack, *call.gpu);
      params.k = mapped_keys(p.k, p, p.head_dim).encode(1, tile_.keys, *call.gpu);
      params.v = mapped_keys(p.v, p, p.value_dim).encode(1, tile_.keys, *call.gpu);
    }
    params.tiling.short_queries = short_queries;
    Dealing& dealing = params.dealing;
    dealing.workgroups = std::min(params.tiling.items, target_.compute_units * tile_.resident);
    if (tile_.consumers == 1) bundle_units(params);
    if (params.tiling.items > dealing.workgroups && items_differ(p)) {
      dealing.tickets = reinterpret_cast<int*>(workspace);
      call.gpu->fill_zero(dealing.tickets, sizeof(int), call.stream);
    }
    call.launch(kernel_, item_grid(dealing.workgroups), params);
  }

 private:
  int rows() const { return tile_.consumers * kGroupRows; }

  Target target_;
  HopperTile tile_;
  bool gathers_;  // and so needs no tensor map
  int kernel_;
};

}  // namespace

// Masks and segment ids go to the lockstep kernel, whose waves can each skip a block that these hide.
bool hopper_serves(const AttentionProblem& problem, const Target& target) {
  return target.family == Family::hopper && !problem.descriptor.portable && problem.aligned &&
         !problem.quantized() && !problem.has(FATTN_MASK) && !problem.has(FATTN_SEGMENT_IDS_Q);
}

std::unique_ptr<ForwardKernel> make_hopper_kernel(const AttentionProblem& problem, const Target& target,
                                                  HopperTile tile, KernelList& kernels) {
  return std::make_unique<HopperKernel>(problem, target, tile, kernels);
}

}  // namespace fattn
