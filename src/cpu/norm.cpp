#include "cpu/norm.h"

#include "cpu/ranges.h"

namespace fattn::cpu {
namespace {

constexpr int kSharedRows = 4, kOwnRows = 4;

// Whole cache lines, and one more so that rows do not compete for the same cache sets.
size_t row_size(const NormTypes& types) { return round_up<size_t>(types.hidden * sizeof(float), 64) + 64; }

NormRows rows_in(char* scratch, const NormTypes& types, int thread) {
  char* first_line = scratch + -reinterpret_cast<uintptr_t>(scratch) % 64;
  const auto row = [&](int index) { return reinterpret_cast<float*>(first_line + index * row_size(types)); };
  const int own = kSharedRows + thread * kOwnRows;
  return {{row(0), row(1)}, {row(2), row(3)}, {row(own), row(own + 1), row(own + 2), row(own + 3)}};
}

int threads_for_rows(const NormCommon& common) {
  return threads_for(kElementWork * common.rows * common.hidden);
}

}  // namespace

size_t prepare_norm(const NormTypes& types) {
  return (kSharedRows + start_threads() * kOwnRows) * row_size(types);
}

int max_norm_workers() { return 4 * start_threads(); }

int norm_workers_for(const NormCommon& common) {
  constexpr int kLeastRows = 16;  // or clearing and joining the partial sums would dominate
  return divide_up(common.rows, kLeastRows);
}

void norm(const NormParams& params, const NormTypes& types, char* scratch) {
  FATTN_DISPATCH(load_affine)(params.common, params.biases, types, rows_in(scratch, types, 0));
  const auto normalize = FATTN_DISPATCH(norm_rows);
  parallel_ranges(params.common.rows, types.hidden, [&](i64 begin, i64 end, int thread) {
    normalize(params, types, rows_in(scratch, types, thread), static_cast<int>(begin), static_cast<int>(end));
  });
}

void norm_backward(const NormBackwardParams& params, const SumColumnsParams& totals, const NormTypes& types,
                   char* scratch) {
  const NormRows first = rows_in(scratch, types, 0);
  FATTN_DISPATCH(load_affine)(params.common, {}, types, first);
  const auto differentiate = FATTN_DISPATCH(differentiate_rows);
  parallel_for(params.workers, threads_for_rows(params.common), [&](i64 worker, int thread) {
    differentiate(params, types, rows_in(scratch, types, thread), static_cast<int>(worker));
  });
  FATTN_DISPATCH(sum_columns)(totals, first.own[0]);
}

}  // namespace fattn::cpu
