#include "plan/sweep_kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "plan/forward_kernel.h"
#include "plan/forward_tiles.h"
#include "plan/tensor_map.h"
#include "plan/tiling.h"

namespace fattn {
namespace {

constexpr int kPanelChannels = 64, kProducerThreads = 128;
constexpr std::array kResultNames{"keys", "queries", "bias"};

struct Schedule {
  const char *header, *body;
};
constexpr Schedule kLockstepSchedule{"kernels/schedule/lockstep_backward.h", "LockstepBackward"};
constexpr Schedule kPairedSchedule{"kernels/schedule/paired_backward.h", "PairedBackward"};
constexpr Schedule kHopperSchedule{"kernels/schedule/hopper_backward.h", "HopperBackward"};
constexpr Schedule kBiasSchedule{"kernels/schedule/bias_gradient.h", "BiasGradient"};

struct Widths {
  int head, value;
};

// The channels of each gradient that one workgroup sums.
Widths part_widths(SweepKernel::Result result, const BackwardScheme& scheme, int parts, int unit) {
  const auto part = [&](int channels) { return round_up(divide_up(channels, parts), unit); };
  return {result == SweepKernel::kBias ? 0 : part(scheme.head_dim),
          result == SweepKernel::kKeys ? part(scheme.value_dim) : 0};
}

// HopperBackward::Shared.
int hopper_shared_bytes(const BackwardScheme& scheme, SweepTile tile, int rows) {
  const int row_bytes =
      2 * (round_up(scheme.head_dim, kPanelChannels) + round_up(scheme.value_dim, kPanelChannels));
  const int scores = scheme.tiles.adds_queries ? 2 * rows * tile.columns * 2 : 0;
  const int pieces = scheme.tiles.adds_queries ? 32 << 10 : 0;
  return round_up((rows + tile.stages * tile.columns) * row_bytes + scores + pieces +
                      tile.stages * tile.columns * 8 + 512,
                  1024);
}

// SweepStream's stages under mma.sync, and what QueryAdder or BiasGradient adds.
int lockstep_shared_bytes(const BackwardScheme& scheme, SweepTile tile, Widths part, int rows, bool bias) {
  const int channels =
      std::max(scheme.head_dim, part.head * tile.parts) + std::max(scheme.value_dim, part.value * tile.parts);
  const int adder = scheme.tiles.adds_queries ? 2 * rows * (scheme.head_dim + 2 * tile.columns) : 0;
  return tile.stages * tile.columns * (2 * channels + 8) + (bias ? rows * tile.columns * 4 : 0) + adder;
}

}  // namespace

BackwardScheme::BackwardScheme(const AttentionProblem& problem, const Target& target)
    : head_dim(head_class(problem.options.head_dim)),
      value_dim(head_class(problem.options.value_dim)),
      hopper(hopper_serves(problem, target)),
      rescales(target.family == Family::cdna2 && problem.types.input == FATTN_F16),
      tiles(hopper ? hopper_backward_tiles(problem) : lockstep_backward_tiles(problem, target)),
      // See QueryPiece.
      pad_rows(tiles.adds_queries && head_dim <= kPanelChannels ? 128 : std::max(tiles.keys.columns, 64)) {}

void BackwardScheme::describe_to(KernelSource& source, const AttentionProblem& problem) const {
  problem.set_features(source);
  source.set("kHeadDim", head_dim)
      .set("kValueDim", value_dim)
      .set("kPadRows", pad_rows)
      .set("kAddsQueries", tiles.adds_queries)
      .set("kAddsInBulk", hopper)
      .set("kRescales", rescales);
}

SweepKernel::SweepKernel(Result result, const AttentionProblem& problem, const BackwardScheme& scheme,
                         const Target& target, KernelList& kernels)
    : result_(result),
      target_(target),
      hopper_(scheme.hopper && result != kBias),
      tile_(result == kKeys      ? scheme.tiles.keys
            : result == kQueries ? scheme.tiles.queries
                                 : bias_gradient_tile(problem, target)),
      rows_(tile_.waves * tile_.row_tiles * tile_rows(target) / (paired() ? 2 : 1)) {
  const std::string name =
      fmt::format("fattn_backward_{}{}", kResultNames.at(result), hopper_ ? "_hopper" : "");
  const int threads = tile_.waves * target.lanes;
  const Schedule schedule = hopper_           ? kHopperSchedule
                            : result == kBias ? kBiasSchedule
                            : paired()        ? kPairedSchedule
                                              : kLockstepSchedule;
  KernelSource source(name, schedule.header, schedule.body, threads + (hopper_ ? kProducerThreads : 0));
  const Widths part = part_widths(result, scheme, tile_.parts,
                                  hopper_ && tile_.parts > 1 ? kPanelChannels : tile_columns(target));
  scheme.describe_to(source, problem);
  source.set("kKeyRows", result == kKeys)
      .set("kSumsBias", result == kBias)
      .set("kRows", rows_)
      .set("kRowTiles", tile_.row_tiles)
      .set("kColumns", tile_.columns)
      .set("kStages", std::max(tile_.stages, 1))
      .set("kLoadsAhead", tile_.stages > 0)
      .set("kKeepsRows", tile_.stages != SweepTile::kReloads)
      .set("kReadsAhead", tile_.reads_ahead)
      .set("kParts", tile_.parts)
      .set("kHeadPart", part.head)
      .set("kValuePart", part.value)
      .set("kLeanRows",
           (paired() ? std::max(scheme.head_dim, scheme.value_dim) : scheme.head_dim + scheme.value_dim) *
                       tile_.row_tiles >
                   128 ||
               !problem.aligned || !target.has_matrix_unit())
      .keep_resident(tile_.resident);
  if (target.platform == Platform::cuda) {
    source.reserve_shared(hopper_ ? hopper_shared_bytes(scheme, tile_, rows_)
                                  : lockstep_shared_bytes(scheme, tile_, part, rows_, result == kBias));
  }
  kernel_ = kernels.add(std::move(source));
}

std::string SweepKernel::describe() const {
  return fmt::format("{}, {} rows by {} columns, {} waves, {} stages{}",
                     hopper_    ? "wgmma"
                     : paired() ? "paired"
                                : "lockstep",
                     rows_, tile_.columns, tile_.waves, std::max(tile_.stages, 1),
                     tile_.parts > 1 ? fmt::format(", channels in {} parts", tile_.parts) : "");
}

// A few long sweeps would leave most of the card idle. Each share costs a write and a read of dK and dV.
int SweepKernel::shares_for(const AttentionParams& p) const {
  constexpr int kLeastBlocks = 4;
  const int group = p.group.value;
  const int64_t items = tile_keys_of(p, p.kv_heads, rows_, tile_.resident, target_).items;
  const int64_t blocks = divide_up<int64_t>(mean_length(p.queries, p.sequences), tile_.columns) * group;
  int shares = static_cast<int>(std::clamp<int64_t>(
      std::min(most_share_rows() / std::max<int64_t>(items * rows_, 1), blocks / kLeastBlocks), 1, group));
  while (group % shares != 0) --shares;
  return shares;
}

void SweepKernel::run(GradientParams params, const Call& call) const {
  const AttentionParams& p = params.backward.attention;
  if (result_ == kBias) {
    const int* shape = params.backward.dbias_shape;
    const int64_t items = int64_t{shape[0]} * shape[1] * divide_up<int64_t>(shape[2], rows_) *
                          divide_up<int64_t>(shape[3], kBiasGradientKeys);
    params.tiling.items = static_cast<int>(items);
    return call.launch(kernel_, item_grid(items), params);
  }
  params.tiling = result_ == kKeys
                      ? tile_keys_of(p, params.swept_heads.quotient(p.heads), rows_, tile_.resident, target_)
                      : tile_rows_of(p.queries, p, 1, rows_, target_);
  if (hopper_) return launch_hopper(params, call);
  call.launch(kernel_, item_grid(params.tiling.items, tile_.parts), params);
}

void SweepKernel::launch_hopper(const GradientParams& params, const Call& call) const {
  const AttentionParams& p = params.backward.attention;
  const std::array queries{mapped_queries(p.q, p, p.head_dim),
                           mapped_queries(params.backward.dout, p, p.value_dim)};
  const std::array keys{mapped_keys(p.k, p, p.head_dim), mapped_keys(p.v, p, p.value_dim)};
  HopperGradientParams hopper{};
  hopper.gradient = params;
  hopper.dealing = {std::min(params.tiling.items, workgroups() / tile_.parts),
                    params.workspace.tickets + (result_ == kKeys ? 0 : kGradientTickets / 2)};
  hopper.mapped = std::ranges::all_of(queries, &MappedRows::describable) &&
                  std::ranges::all_of(keys, &MappedRows::describable);
  if (hopper.mapped) {
    const auto& rows = result_ == kKeys ? keys : queries;
    const auto& columns = result_ == kKeys ? queries : keys;
    hopper.head_rows = rows[0].encode(1, rows_, *call.gpu);
    hopper.value_rows = rows[1].encode(1, rows_, *call.gpu);
    hopper.head_columns = columns[0].encode(1, tile_.columns, *call.gpu);
    hopper.value_columns = columns[1].encode(1, tile_.columns, *call.gpu);
  }
  call.launch(kernel_, item_grid(hopper.dealing.workgroups, tile_.parts), hopper);
}

}  // namespace fattn
