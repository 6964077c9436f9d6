#include "plan/forward_split.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "plan/tiling.h"

namespace fattn {
namespace {

constexpr int kChunkChannels = 8;
constexpr int kJoinThreads = 128;
constexpr int64_t kJoinThreadBudget = 1 << 15;  // about what fits on a card beside the split kernel
constexpr int64_t kMaxWorkers = 512;            // more parts would take longer to join than they save

// Rows, counting packed heads. A plan with no more than the first has no other kernel. In a plan for longer
// queries too, the split kernel takes up to the second.
constexpr int64_t kOnlyShortRows = 64, kMixedShortRows = 32;

// A batch-invariant split depends on a sequence's own length alone.
constexpr int kInvariantSplits = 16, kInvariantKeys = 512, kInvariantPartLanes = 4;

int most_queries(const AttentionProblem& problem, const Target& target) {
  const int64_t longest = std::max<int64_t>(problem.bounds.query_length, 1);
  // A chunk of a long prompt may have too few rows to occupy half of the card.
  const bool few_rows =
      problem.max_query_tokens() * problem.options.heads <= kOnlyShortRows * target.compute_units / 2 &&
      problem.bounds.key_length >= 8 * longest && problem.options.splits == 0;
  const bool only_short = longest * problem.group() <= kOnlyShortRows || few_rows;
  if (only_short && !problem.options.batch_invariant) return static_cast<int>(longest);
  return static_cast<int>(std::clamp<int64_t>(kMixedShortRows / problem.group(), 1, longest));
}

LockstepTile split_tile(const AttentionProblem& problem, const Target& target, int queries) {
  LockstepTile tile = lockstep_tiles(problem, target).split;
  constexpr int kMostWaves = 4;
  const auto power_of_two = [](int64_t count) { return static_cast<int>(std::bit_ceil<uint64_t>(count)); };
  // A narrow tile's width changes the order of its sums, so for batch invariance it may not follow the
  // bounds.
  const bool fixed = problem.options.batch_invariant && !target.has_matrix_unit();
  const int rows = power_of_two(std::max<int64_t>(queries * problem.group(), fixed ? kMixedShortRows : 0));
  int wave_rows = tile_rows(target);
  if (!target.has_matrix_unit()) {
    tile.narrow_rows = wave_rows =
        std::clamp(std::max(power_of_two(problem.group()) / tile.waves, rows / kMostWaves), target.lanes / 16,
                   wave_rows);
  }
  const int waves = std::max(tile.waves, std::min(rows / wave_rows, kMostWaves));
  // Added waves may not crowd out registers: two waves a SIMD fit with any tile of 32 lanes, and one with 64.
  if (waves > tile.waves) tile.resident = std::min(tile.resident, 256 / (waves * target.lanes));
  tile.waves = waves;
  return tile;
}

int64_t part_channels(int64_t value_dim) { return round_up<int64_t>(value_dim, kChunkChannels); }
int64_t list_bytes(int64_t sequences) { return round_up<int64_t>(sequences * sizeof(PartList), 32); }

}  // namespace

bool SplitForward::wanted(const AttentionProblem& problem) {
  if (problem.options.splits > 0) return problem.options.splits > 1;
  if (problem.options.batch_invariant) return true;
  const Bounds& bounds = problem.bounds;
  const bool cached = problem.paged() || problem.has(FATTN_SEQUSED_K);
  return bounds.key_length > 128 && (cached || bounds.key_length >= 4 * bounds.query_length);
}

SplitForward::SplitForward(const AttentionProblem& problem, const Target& target, KernelList& kernels)
    : max_queries_(most_queries(problem, target)),
      lockstep_(problem, target, split_tile(problem, target, max_queries_), true, kernels),
      max_sequences_(problem.bounds.sequences),
      part_row_bytes_(problem.options.heads * (part_channels(problem.options.value_dim) + 1) * 4),
      splits_(problem.options.splits),
      least_share_(1),
      lanes_(target.lanes),
      invariant_(problem.options.batch_invariant) {
  const int64_t longest = std::max<int64_t>(problem.bounds.key_length, 1);
  const int64_t most_blocks = max_sequences_ * (divide_up<int64_t>(longest, lockstep_.tile.keys) + 2);
  // Workers count blocks in 32 bits, so a larger batch is split sequence by sequence too.
  if (splits_ == 0 && (invariant_ || most_blocks > kMaxTokens)) {
    splits_ =
        static_cast<int>(std::min<int64_t>(divide_up<int64_t>(longest, kInvariantKeys), kInvariantSplits));
    least_share_ = kInvariantKeys / lockstep_.tile.keys;
  }
  const int64_t worker_workgroups = problem.options.kv_heads * lockstep_.value_parts *
                                    divide_up(max_queries_ * problem.group(), lockstep_.rows);
  workers_ = std::clamp<int64_t>(int64_t{target.compute_units} * lockstep_.tile.resident / worker_workgroups,
                                 1, std::clamp<int64_t>(most_blocks, 1, kMaxWorkers));
  if (!joins()) return;
  KernelSource join("fattn_join", "kernels/attention/join.h", "JoinParts", kJoinThreads);
  join.set_type("Output", kernel_type(problem.types.output)).set("kAligned", problem.aligned);
  join_kernel_ = kernels.add(std::move(join));
}

std::string SplitForward::describe() const {
  return fmt::format("up to {} queries: {}, keys {}", max_queries_, lockstep_.describe(),
                     splits_ > 0 ? fmt::format("in at most {} parts", splits_)
                                 : fmt::format("shared among {} workers", workers_));
}

size_t SplitForward::workspace_size() const {
  return joins() ? list_bytes(max_sequences_) + slots(max_sequences_) * max_queries_ * part_row_bytes_ : 0;
}

// The workspace holds the lists, then the outputs, then the LSEs.
SplitLayout SplitForward::lay_out(const AttentionParams& params, int short_queries, char* workspace) const {
  SplitLayout split{};
  split.splits = splits_;
  split.least_share = least_share_;
  split.workers = static_cast<int>(splits_ > 0 ? std::min(slots(params.sequences), kMaxTokens) : workers_);
  // One sequence needs no sharing out, and its workers start sooner without.
  if (splits_ == 0 && params.sequences == 1) split.splits = split.workers;
  split.worker_items =
      Divisor::of(params.kv_heads * divide_up(short_queries * params.group.value, lockstep_.rows));
  if (!joins()) return split;
  const i64 head = 4 * part_channels(params.value_dim), query = head * params.heads,
            slot = query * short_queries;
  const i64 lse_head = 4 * slots(params.sequences);
  split.lists = reinterpret_cast<PartList*>(workspace);
  split.out = {workspace + list_bytes(params.sequences), {slot, query, head, 4}};
  split.lse = {split.out.address(slots(params.sequences)), {4, lse_head * params.heads, lse_head}};
  return split;
}

void SplitForward::join(ForwardParams& params, const Call& call) const {
  const AttentionParams& p = params.attention;
  const int row_runs = divide_up(p.value_dim, kJoinChannels);
  const int64_t runs = int64_t{params.tiling.short_queries} * p.heads * row_runs;
  // Each lane reads another part, so more of them than one round of loads needs would only scatter the reads.
  const SplitLayout& split = params.split;
  const int64_t usual_parts = split.splits > 0 ? split.splits : divide_up(split.workers, p.sequences) + 1;
  const auto lanes = std::bit_ceil<uint64_t>(std::clamp<int64_t>(
      std::min(kJoinThreadBudget / (runs * p.sequences), divide_up<int64_t>(usual_parts, kJoinLoads)), 1,
      lanes_));
  const int lane_bits = std::countr_zero<uint64_t>(invariant_ ? kInvariantPartLanes : lanes);
  params.join = {lane_bits, Divisor::of(row_runs), Divisor::of(p.heads)};
  const Grid grid{static_cast<uint32_t>(divide_up<int64_t>(runs << lane_bits, kJoinThreads)),
                  static_cast<uint32_t>(std::min(p.sequences, kGridHeight)),
                  static_cast<uint32_t>(divide_up(p.sequences, kGridHeight))};
  call.launch_early(join_kernel_, grid, params);
}

void SplitForward::run(const AttentionParams& attention, int short_queries, char* workspace,
                       const Call& call) const {
  const Tiling tiling{.pack = attention.group,
                      .units = Divisor::of(attention.kv_heads),
                      .section = 0,
                      .items = 0,
                      .short_queries = short_queries,
                      .longest_first = false};
  ForwardParams params{attention, tiling, lay_out(attention, short_queries, workspace), {}};
  call.launch(
      lockstep_.kernel,
      item_grid(int64_t{params.split.workers} * params.split.worker_items.value, lockstep_.value_parts),
      params);
  if (joins()) join(params, call);
}

}  // namespace fattn
