#include <algorithm>
#include <atomic>

#include "cpu/attention.h"
#include "cpu/backward_task.h"
#include "cpu/thread_pool.h"

namespace fattn::cpu {

void BackwardTask::wait_for_turn(int key_end) const {
  if (previous == nullptr) return;
  const std::atomic_ref finished(previous->finished_keys);
  for (int seen = finished; seen < key_end; seen = finished) finished.wait(seen);
}

void BackwardTask::pass_turn(int key_end) {
  const std::atomic_ref finished(finished_keys);
  finished = key_end;
  finished.notify_all();
}

namespace {

constexpr i64 kSumFloatsForEachThread = 1 << 20;

struct Workspace {
  int task_limit;
  i64 sum_limit;
  BackwardTask* tasks;
  float* sums;
  BackwardScratch* scratch;

  Workspace(Arena& arena, const AttentionOptions& options, bool is_real) {
    const int threads = start_threads();
    const int head_dim = static_cast<int>(options.head_dim), value_dim = static_cast<int>(options.value_dim);
    const i64 one_head = key_sum_floats(options.bounds->key_length, head_dim, value_dim);
    const i64 heads =
        std::min(options.bounds->sequences * options.kv_heads, threads * kSumFloatsForEachThread / one_head);
    task_limit = 256 * (threads + 2);
    sum_limit = std::max<i64>(heads, 1) * one_head;
    tasks = arena.take<BackwardTask>(task_limit);
    sums = arena.take<float>(sum_limit);
    scratch = arena.take<BackwardScratch>(threads);
    for (int thread = 0; thread < threads; ++thread) {
      const auto own = BackwardScratch::in(arena, head_dim, value_dim);
      if (is_real) scratch[thread] = own;
    }
  }
};

class Scheduler {
 public:
  Scheduler(const BackwardCall& call, const Workspace& workspace)
      : call_(call),
        p_(call.params.attention),
        workspace_(workspace),
        is_one_chain_((call.params.dbias_shape[0] == 1 && p_.sequences > 1) ||
                      (call.params.dbias_shape[1] == 1 && p_.kv_heads > 1)) {}

  void run() {
    for (int index = 0; index < p_.sequences; ++index) add_sequence(read_sequence(p_, index));
    run_round();
  }

 private:
  // Neighbouring tasks belong to different heads where memory allows, so that they seldom wait for their
  // turn.
  void add_sequence(const Sequence& s) {
    const i64 floats = key_sum_floats(s.key_length, p_.head_dim, p_.value_dim);
    const int at_once =
        is_one_chain_ ? 1 : static_cast<int>(std::min<i64>(workspace_.sum_limit / floats, p_.kv_heads));
    for (int head = 0; head < p_.kv_heads; head += at_once) {
      const int heads = std::min(at_once, p_.kv_heads - head);
      if (sum_count_ + heads * floats > workspace_.sum_limit) {
        run_round();
        sum_count_ = 0;
      }
      add_heads(s, head, heads, floats);
      sum_count_ += heads * floats;
    }
  }

  void add_heads(const Sequence& s, int first_head, int heads, i64 floats) {
    const int rows = s.query_length * p_.group.value;
    for (int first = 0; first < std::max(rows, 1); first += kGradientTileRows) {
      for (int i = 0; i < heads; ++i) {
        if (task_count_ == workspace_.task_limit) run_round();
        BackwardTask* task = workspace_.tasks + task_count_;
        const bool follows = (first > 0 || is_one_chain_) && task_count_ >= heads;
        *task = {.tile = {s.index, first_head + i, first, std::min(kGradientTileRows, rows - first)},
                 .key_sums = workspace_.sums + sum_count_ + i * floats,
                 .is_first = first == 0,
                 .is_last = first + kGradientTileRows >= rows,
                 .previous = follows ? task - heads : nullptr,
                 .finished_keys = 0};
        ++task_count_;
        work_ += (task->tile.rows + 1.0) * s.key_length * (3 * p_.head_dim + 2 * p_.value_dim);
      }
    }
  }

  void run_round() {
    parallel_for(task_count_, threads_for(work_), [&](int64_t index, int thread) {
      FATTN_DISPATCH(differentiate)(call_, workspace_.tasks[index], workspace_.scratch[thread]);
    });
    task_count_ = 0;
    work_ = 0;
  }

  const BackwardCall& call_;
  const AttentionParams& p_;
  const Workspace& workspace_;
  const bool is_one_chain_;  // all tasks add to the same bias gradient
  int task_count_ = 0;
  i64 sum_count_ = 0;
  double work_ = 0;
};

void clear_dbias(const BackwardParams& params) {
  const int* shape = params.dbias_shape;
  const int64_t matrices = int64_t{shape[0]} * shape[1];
  parallel_for(matrices, threads_for(static_cast<double>(matrices) * shape[2] * shape[3]),
               [&](int64_t matrix, int) {
                 for (int query = 0; query < shape[2]; ++query) {
                   for (int key = 0; key < shape[3]; ++key)
                     params.dbias.at<float>(matrix / shape[1], matrix % shape[1], query, key) = 0;
                 }
               });
}

}  // namespace

size_t prepare_attention_backward(const AttentionOptions& options) {
  Arena arena{0};
  Workspace(arena, options, false);
  return arena.size_at_any_address();
}

void attention_backward(const BackwardParams& params, const AttentionTypes& types,
                        const AttentionOptions& options, char* workspace) {
  const BackwardCall call{params, types};
  const AttentionParams& p = params.attention;
  clear_dbias(params);
  Arena arena{reinterpret_cast<u64>(workspace)};
  Scheduler(call, Workspace(arena, options, true)).run();
  if (params.dsinks) {
    const double rows = static_cast<double>(p.queries.starts ? 1 : p.sequences) * p.queries.rows;
    parallel_for(p.heads, threads_for(rows * p.heads * p.value_dim), [&](int64_t head, int) {
      FATTN_DISPATCH(differentiate_sink)(call, static_cast<int>(head));
    });
  }
}

}  // namespace fattn::cpu
