#include "cpu/attention.h"

#include <algorithm>
#include <atomic>

#include "cpu/forward_task.h"
#include "cpu/thread_pool.h"

// Cuts a call into tasks by its real lengths. They run in rounds, so the workspace does not grow with the
// batch.

namespace fattn::cpu {
namespace {

constexpr int kSharesForEachThread = 4;  // no task should be larger than one share of the call
constexpr int kShortestPart = 256;       // keys
constexpr int kInvariantPart = 1024, kInvariantParts = 16;
constexpr int kStagingRows = 8;  // reading a key costs about as much as multiplying it with this many rows

struct Task {
  ForwardTask forward;  // with no parts, it fills the slot from query `tile.first_row` on
  bool valid;
  int parts_done;  // counted in a tile's first task
};

struct Workspace {
  int task_limit;
  i64 result_limit;
  Task* tasks;
  float* results;
  ForwardScratch* scratch;

  Workspace(Arena& arena, const AttentionOptions& options, bool is_real) {
    const int threads = start_threads();
    const int parts = std::max({options.splits, kInvariantParts, kSharesForEachThread * threads});
    const i64 rows =
        std::min<i64>(kTileRows, options.bounds->query_length * (options.heads / options.kv_heads));
    task_limit = 256 * (threads + 2);
    result_limit = parts * rows * (kPartValues + options.value_dim);
    tasks = arena.take<Task>(task_limit);
    results = arena.take<float>(result_limit);
    scratch = arena.take<ForwardScratch>(threads);
    for (int thread = 0; thread < threads; ++thread) {
      const auto own =
          ForwardScratch::in(arena, static_cast<int>(options.head_dim), static_cast<int>(options.value_dim));
      if (is_real) scratch[thread] = own;
    }
  }
};

class Scheduler {
 public:
  Scheduler(const ForwardCall& call, const AttentionOptions& options, const Workspace& workspace)
      : call_(call), p_(call.params), options_(options), workspace_(workspace) {
    double work = 0;
    for (int index = 0; index < p_.sequences; ++index) {
      const Sequence s = read_sequence(p_, index);
      work += p_.kv_heads *
              cost(s.query_length * p_.group.value, key_span(p_.shape, s, {0, s.query_length}).some);
    }
    threads_ = threads_for(work);
    share_ = work / (kSharesForEachThread * threads_);
  }

  void run() {
    for (int index = 0; index < p_.sequences; ++index) add_sequence(read_sequence(p_, index));
    run_round();
  }

 private:
  double cost(int rows, Range keys) const {
    return (rows + double{kStagingRows}) * keys.size() * (p_.head_dim + p_.value_dim);
  }

  int count_parts(const Sequence& s, const Tile& tile) const {
    const Range keys = tile.keys(p_, s, 0, tile.rows).some;
    if (options_.splits > 0) return std::clamp(keys.size(), 1, options_.splits);
    if (options_.batch_invariant) {
      const bool is_only_tile = tile.rows == s.query_length * p_.group.value;
      return is_only_tile ? std::clamp(keys.size() / kInvariantPart, 1, kInvariantParts) : 1;
    }
    if (threads_ == 1 || keys.size() == 0) return 1;
    const int shares = static_cast<int>(cost(tile.rows, keys) / share_);
    return std::clamp(std::min(shares, keys.size() / kShortestPart), 1, kMaxSplits);
  }

  void add_sequence(const Sequence& s) {
    const bool valid =
        s.valid && (!p_.cache.page_table || pages_valid(p_, s, needed_keys(p_.shape, s), 0, 1));
    const int queries = valid ? s.query_length : 0;
    const int rows = queries * p_.group.value;
    for (int kv_head = 0; kv_head < p_.kv_heads; ++kv_head) {
      // Last tile first: under a causal mask it is the longest.
      for (int first = (divide_up(rows, kTileRows) - 1) * kTileRows; first >= 0; first -= kTileRows) {
        const Tile tile{s.index, kv_head, first, std::min(kTileRows, rows - first)};
        add_tile(tile, count_parts(s, tile));
      }
      if (queries < s.query_slot.rows) {
        make_room(1, 0);
        workspace_.tasks[task_count_++] = {{{s.index, kv_head, queries, s.query_slot.rows - queries}}, valid};
      }
    }
  }

  void add_tile(const Tile& tile, int parts) {
    const i64 floats = parts == 1 ? 0 : i64{parts} * tile.rows * (kPartValues + p_.value_dim);
    make_room(parts, floats);
    for (int part = 0; part < parts; ++part) {
      workspace_.tasks[task_count_++] = {{tile, part, parts, workspace_.results + result_count_}};
    }
    result_count_ += floats;
  }

  void make_room(int tasks, i64 floats) {
    if (task_count_ + tasks > workspace_.task_limit || result_count_ + floats > workspace_.result_limit)
      run_round();
  }

  void run_round() {
    parallel_for(task_count_, threads_,
                 [&](int64_t index, int thread) { run_task(workspace_.tasks + index, thread); });
    task_count_ = 0;
    result_count_ = 0;
  }

  void run_task(Task* task, int thread) const {
    const ForwardTask& forward = task->forward;
    if (forward.parts == 0) {
      const Tile& tile = forward.tile;
      return FATTN_DISPATCH(fill_queries)(call_, tile, {tile.first_row, tile.first_row + tile.rows},
                                          task->valid ? 0 : not_a_number(),
                                          task->valid ? -infinity() : not_a_number());
    }
    FATTN_DISPATCH(attend)(call_, forward, workspace_.scratch[thread]);
    // Whichever thread finishes last joins the parts, always in the same order.
    if (forward.parts > 1 && ++std::atomic_ref((task - forward.part)->parts_done) == forward.parts) {
      FATTN_DISPATCH(join_parts)(call_, forward);
    }
  }

  const ForwardCall& call_;
  const AttentionParams& p_;
  const AttentionOptions& options_;
  const Workspace& workspace_;
  int threads_;
  double share_;
  int task_count_ = 0;
  i64 result_count_ = 0;
};

}  // namespace

size_t prepare_attention(const AttentionOptions& options) {
  chosen_isa();  // a refused FATTN_CPU_ISA belongs to planning
  Arena arena{0};
  Workspace(arena, options, false);
  return arena.size_at_any_address();
}

void attention(const AttentionParams& params, const AttentionTypes& types, const AttentionOptions& options,
               char* workspace) {
  Arena arena{reinterpret_cast<u64>(workspace)};
  Scheduler({params, types}, options, Workspace(arena, options, true)).run();
}

}  // namespace fattn::cpu
