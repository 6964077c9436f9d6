#pragma once

#include "cpu/dispatch.h"
#include "fattn.h"
#include "kernels/attention/partial.h"

namespace fattn::cpu {

// Merges the heads from `begin` to `end`, counted over all rows.
template <Isa>
void merge_heads(const MergeParams& params, fattn_dtype parts_type, fattn_dtype out_type, i64 begin, i64 end);

}  // namespace fattn::cpu
