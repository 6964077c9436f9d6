#pragma once

#include "base/target.h"
#include "kernels/attention/launch.h"
#include "runtime/gpu.h"

namespace fattn {

// Cuts one side's rows, with `pack` heads interleaved, into items of `tile_rows`.
Tiling tile_rows_of(const SequenceLayout& layout, const AttentionParams& params, int pack, int tile_rows,
                    const Target& target);

// Cuts the keys of each of `units` (key heads, or shares of their groups) into items of `tile_rows`, of which
// `resident` fit on a compute unit.
Tiling tile_keys_of(const AttentionParams& params, int units, int tile_rows, int resident,
                    const Target& target);

// The grid that item_index() counts.
Grid item_grid(int64_t items, int height = 1);

// The mean length of one side's sequences, as far as the host knows it.
int64_t mean_length(const SequenceLayout& layout, int sequences);

}  // namespace fattn
