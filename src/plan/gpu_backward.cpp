#include "plan/gpu_backward.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "plan/tiling.h"

namespace fattn {
namespace {

constexpr int kRowThreads = 256;
constexpr int kChunkChannels = 8;
constexpr int64_t kArrayAlignment = 256;
constexpr int64_t kQueryBlockFloats = 2 * 64 * 64;  // see QueryPiece

int64_t padded_bytes(int64_t channels) { return 2 * round_up<int64_t>(channels, kChunkChannels); }

int add_row_kernel(const AttentionProblem& problem, const BackwardScheme& scheme, KernelList& kernels) {
  KernelSource source("fattn_backward_rows", "kernels/attention/gradient_rows.h", "GradientRowSteps",
                      kRowThreads);
  scheme.describe_to(source, problem);
  return kernels.add(std::move(source));
}

}  // namespace

// The sizes in bytes of the arrays of GradientWorkspace; 0 for one that the plan does without.
struct GpuBackward::Layout {
  int64_t padded_rows;
  int64_t statistics, sink_terms, ranges, query_sums, tickets, staged_dout;

  int64_t total() const { return 2 * statistics + sink_terms + ranges + query_sums + tickets + staged_dout; }
};

GpuBackward::GpuBackward(const AttentionProblem& problem, const Target& target, KernelList& kernels)
    : problem_(problem),
      target_(target),
      scheme_(problem, target),
      row_kernel_(add_row_kernel(problem, scheme_, kernels)),
      keys_(SweepKernel::kKeys, problem, scheme_, target, kernels) {
  if (!scheme_.tiles.adds_queries) queries_.emplace(SweepKernel::kQueries, problem, scheme_, target, kernels);
  if (problem.has(FATTN_DBIAS)) bias_.emplace(SweepKernel::kBias, problem, scheme_, target, kernels);
  const Bounds& bounds = problem.bounds;
  const int64_t rows =
      problem.packed() ? std::min(problem.max_query_tokens(), kMaxTokens) : bounds.query_length;
  workspace_size_ = lay_out(bounds.sequences, rows).total();
  if (problem.group() > 1 && !problem.options.batch_invariant) {
    const int64_t keys = std::min(bounds.sequences * bounds.key_length, keys_.most_share_rows());
    share_rows_ = std::min(keys * problem.options.heads, keys_.most_share_rows());
    workspace_size_ +=
        share_rows_ * (padded_bytes(problem.options.head_dim) + padded_bytes(problem.options.value_dim));
  }
}

// `rows` are those of a slot, or of all sequences if they are packed.
GpuBackward::Layout GpuBackward::lay_out(int64_t sequences, int64_t rows) const {
  const AttentionOptions& options = problem_.options;
  const int64_t pad = scheme_.pad_rows;
  const int64_t padded_rows =
      problem_.packed() ? (rows / pad + sequences) * pad : sequences * round_up(rows, pad);
  const int64_t staged_head = padded_bytes(options.value_dim);
  const auto bytes = [](bool needed, int64_t size) { return needed ? round_up(size, kArrayAlignment) : 0; };
  const int64_t one_float_a_row = padded_rows * options.heads * 4;
  return {.padded_rows = padded_rows,
          .statistics = one_float_a_row,
          .sink_terms = bytes(problem_.has(FATTN_DSINKS), one_float_a_row),
          .ranges = bytes(scheme_.rescales, sequences * options.kv_heads * int64_t{sizeof(GradientRanges)}),
          .query_sums = bytes(scheme_.tiles.adds_queries, one_float_a_row / pad * kQueryBlockFloats),
          .tickets = bytes(scheme_.hopper, kGradientTickets * sizeof(int)),
          .staged_dout = bytes(scheme_.rescales || problem_.types.output != problem_.types.input,
                               (problem_.packed() ? 1 : sequences) * rows * options.heads * staged_head)};
}

GradientWorkspace GpuBackward::prepare_workspace(const AttentionParams& params, int shares,
                                                 const Call& call) const {
  const Layout layout = lay_out(params.sequences, params.queries.rows);
  char* next = call.workspace;
  const auto take = [&](int64_t bytes) { return bytes == 0 ? nullptr : std::exchange(next, next + bytes); };
  const auto floats = [&](int64_t bytes) { return reinterpret_cast<float*>(take(bytes)); };
  const auto zeroed = [&](int64_t bytes) {
    if (bytes > 0) call.gpu->fill_zero(next, bytes, call.stream);
    return take(bytes);
  };
  const auto heads_of = [&](bool needed, const SequenceLayout& side, int heads, int channels) {
    const i64 head = padded_bytes(channels), row = head * heads, slot = row * side.rows;
    return HeadView{take(needed ? slot * (side.starts ? 1 : params.sequences) : 0),
                    {side.starts ? 0 : slot, row, head, 2}};
  };
  return {.padded_rows = layout.padded_rows,
          .shifts = floats(layout.statistics),
          .deltas = floats(layout.statistics),
          .sink_terms = reinterpret_cast<float*>(zeroed(layout.sink_terms)),
          .query_sums = floats(layout.query_sums),
          .ranges = reinterpret_cast<GradientRanges*>(zeroed(layout.ranges)),
          .tickets = reinterpret_cast<int*>(take(layout.tickets)),
          .staged_dout = heads_of(layout.staged_dout > 0, params.queries, params.heads, params.value_dim),
          .dk_shares = heads_of(shares > 1, params.keys, params.kv_heads * shares, params.head_dim),
          .dv_shares = heads_of(shares > 1, params.keys, params.kv_heads * shares, params.value_dim)};
}

std::string GpuBackward::describe() const {
  std::string text =
      fmt::format("{}: {}\n", queries_ ? "dK and dV" : "dK, dV and atomic dQ", keys_.describe());
  if (queries_) text += "dQ: " + queries_->describe() + "\n";
  if (bias_) text += "bias gradient: " + bias_->describe() + "\n";
  return text;
}

void GpuBackward::run_rows(GradientParams params, RowStep step, const Call& call) const {
  const AttentionParams& p = params.backward.attention;
  params.step = step;
  params.tiling = step == RowStep::kMeasureValues || step == RowStep::kSumShares
                      ? tile_keys_of(p, p.kv_heads, scheme_.pad_rows, 1, target_)
                      : tile_rows_of(p.queries, p, 1, scheme_.pad_rows, target_);
  // The heads of a token are neighbours in memory.
  params.tiling.section = params.tiling.units.value;
  params.tiling.longest_first = false;
  // Even with no rows, it zeroes the tickets.
  call.launch(row_kernel_, item_grid(std::max(params.tiling.items, 1)), params);
}

// A tensor may have more rows than the bounds need, and its shares may then not fit.
int GpuBackward::shares_for(const AttentionParams& p) const {
  if (share_rows_ == 0) return 1;
  const int shares = keys_.shares_for(p);
  const int64_t keys = int64_t{p.keys.rows} * (p.keys.starts ? 1 : p.sequences);
  return keys * p.kv_heads * shares <= share_rows_ ? shares : 1;
}

void GpuBackward::run_keys(const GradientParams& params, const Call& call) const {
  if (!params.workspace.dk_shares) return keys_.run(params, call);
  GradientParams shared = params;
  shared.backward.dk = params.workspace.dk_shares;
  shared.backward.dv = params.workspace.dv_shares;
  keys_.run(shared, call);
  run_rows(params, RowStep::kSumShares, call);
}

void GpuBackward::run(const BackwardParams& backward, const Call& call) const {
  const int shares = shares_for(backward.attention);
  GradientParams params{.backward = backward,
                        .workspace = prepare_workspace(backward.attention, shares, call),
                        .tiling = {},
                        .step = {},
                        .swept_heads = Divisor::of(backward.attention.group.value / shares)};
  if (backward.attention.sequences > 0) {
    if (scheme_.rescales) {
      run_rows(params, RowStep::kMeasureDout, call);
      run_rows(params, RowStep::kMeasureValues, call);
    }
    run_rows(params, RowStep::kPrepare, call);
    if (params.workspace.staged_dout) params.backward.dout = params.workspace.staged_dout;
    run_keys(params, call);
    if (queries_) {
      queries_->run(params, call);
    } else {
      run_rows(params, RowStep::kStoreQueries, call);
    }
  }
  if (bias_) bias_->run(params, call);
  if (backward.dsinks) {
    params.step = RowStep::kSumSinks;
    call.launch(row_kernel_, item_grid(backward.attention.heads), params);
  }
}

}  // namespace fattn
