#include "plan/gpu_forward.h"

#include <algorithm>

#include "base/error.h"
#include "plan/tiling.h"

namespace fattn {
namespace {

constexpr size_t kMaxKernels = 4;

// With fewer keys a query, starting and storing a tile takes as long as its products, and several small
// workgroups hide that better than one large one.
constexpr int64_t kLargeKeys = 256, kAlternatingKeys = 2048;

int64_t reach_of(const AttentionOptions& options) {
  const int64_t right = options.causal ? 0 : options.window_right;
  const int64_t window = options.window_left < 0 || right < 0 ? kMaxLength : options.window_left + right + 1;
  return options.chunk > 0 ? std::min(window, options.chunk) : window;
}

}  // namespace

GpuForward::GpuForward(const AttentionProblem& problem, const Target& target, KernelList& kernels)
    : reach_(reach_of(problem.options)), group_(problem.group()), heads_(problem.options.heads) {
  if (SplitForward::wanted(problem)) split_.emplace(problem, target, kernels);
  const auto room = [&] { return kMaxKernels - kernels.sources().size(); };
  const bool needs_fallback = !problem.paged();
  const bool hopper = hopper_serves(problem, target) && (!needs_fallback || room() >= 2);
  const int candidate = problem.descriptor.candidate, candidates = hopper ? 4 : 2;
  require_support(candidate < candidates, "candidate {} does not exist: this problem has {} on {}", candidate,
                  candidates, target.name);
  if (split_ && split_->max_queries() >= problem.bounds.query_length) return;

  // Candidates count the large and the small tile of Hopper's schedule, if it serves, then those of lockstep.
  const LockstepTiles lockstep = lockstep_tiles(problem, target);
  const HopperTiles wgmma = hopper_tiles(problem);
  const auto make = [&](int index) {
    if (hopper && index < 2)
      return make_hopper_kernel(problem, target, index == 0 ? wgmma.large : wgmma.small, kernels);
    return make_lockstep_kernel(problem, target, index % 2 == 0 ? lockstep.large : lockstep.small, kernels);
  };
  if (hopper && candidate < 2) {
    kernel_workspace_ = kForwardKernelWorkspace;
    if (needs_fallback) fallback_ = make(3);
  }

  large_rows_ = hopper ? wgmma.large.consumers * 64
                       : lockstep.large.waves * lockstep.large.row_tiles * tile_rows(target);
  large_keys_ = !hopper && lockstep.large.style == LockstepTile::kAlternates ? kAlternatingKeys : kLargeKeys;
  filling_rows_ = int64_t{large_rows_} * target.compute_units * 3 / 4;
  const bool one_kernel = candidate >= 0 || problem.options.batch_invariant;
  if (one_kernel ||
      suits_large(problem.bounds.query_length, problem.bounds.key_length, problem.max_query_tokens())) {
    large_ = make(std::max(candidate, 0));
  }
  if (!one_kernel && room() > 0) small_ = make(1);
}

bool GpuForward::suits_large(int64_t queries, int64_t keys, int64_t tokens) const {
  keys = std::min(keys, reach_);
  // Over many keys, sharing each block among more rows is worth a last tile that is partly empty.
  const int64_t least_rows = keys >= 4 * kLargeKeys ? large_rows_ * 3 / 4 : 2 * large_rows_;
  return queries * group_ >= least_rows && keys >= large_keys_ && tokens >= filling_rows_ / heads_;
}

const ForwardKernel& GpuForward::choose(const AttentionParams& params) const {
  const int64_t length = mean_length(params.queries, params.sequences);
  const bool large = large_ && (!small_ || suits_large(length, mean_length(params.keys, params.sequences),
                                                       length * params.sequences));
  const ForwardKernel& kernel = large ? *large_ : *small_;
  return kernel.takes(params) ? kernel : *fallback_;
}

std::string GpuForward::describe() const {
  std::string text;
  if (large_) text += (small_ ? "long sequences: " : "forward: ") + large_->describe() + "\n";
  if (small_)
    text += (large_ ? "short sequences and small calls: " : "forward: ") + small_->describe() + "\n";
  if (fallback_) text += "tensors that TMA cannot describe: " + fallback_->describe() + "\n";
  if (split_) text += split_->describe() + "\n";
  return text;
}

size_t GpuForward::workspace_size() const {
  return kernel_workspace_ + (split_ ? split_->workspace_size() : 0);
}

void GpuForward::run(const AttentionParams& params, char* workspace, const Call& call) const {
  const SequenceLayout& queries = params.queries;
  // In a padded batch without lengths, all sequences are short or none is.
  const bool uniform = !queries.starts && !queries.used;
  int short_queries = split_ ? std::min(split_->max_queries(), queries.rows) : -1;
  if (uniform && queries.rows > short_queries) short_queries = -1;

  if ((large_ || small_) && queries.rows > short_queries)
    choose(params).run(params, short_queries, workspace, call);
  if (split_ && short_queries > 0) {
    split_->run(params, short_queries, workspace + kernel_workspace_, call);
  }
}

}  // namespace fattn
