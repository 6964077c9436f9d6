#include "cpu/merge.h"

#include "cpu/attention.h"
#include "cpu/ranges.h"

namespace fattn::cpu {

void merge(const MergeParams& params, fattn_dtype parts_type, fattn_dtype out_type) {
  const auto merge_range = FATTN_DISPATCH(merge_heads);
  parallel_ranges(
      i64{params.batch} * params.rows * params.heads, i64{params.parts} * params.value_dim,
      [&](i64 begin, i64 end, int /*thread*/) { merge_range(params, parts_type, out_type, begin, end); });
}

}  // namespace fattn::cpu
