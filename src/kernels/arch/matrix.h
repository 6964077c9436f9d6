#pragma once

// The matrix unit of the target, named by role. Every product has one form:
//
//   tile[row, column] += sum over 16 depths of row_operand[row, depth] * column_operand[column, depth]
//
// Rows (queries, in the forward pass) stay in registers; columns stream through shared memory. A target
// supplies:
//
//   kTileRows, kTileColumns     the tile's shape
//   Tile, kSlots                a lane's floats of it, indexed by slot; each 8 slots span 16 columns
//   kLaneRows, slot_row(slot)   how many rows a lane holds, and which of them a slot is in
//   lane_row(i)                 the tile row of the lane's row i
//   lane_column() + slot_column(slot)
//   kSlotRun                    how many slots in turn are neighbouring columns
//   across_row(x, combine)      reduces over the lanes that share a row
//   swap_chunk(chunk)           turns 8 packed slots into 8 neighbouring columns of the lane's row
//                               chunk_row(), from chunk_column() on; and back
//   RowOperand<T>::of(chunk)    8 packed slots as an operand: their columns become its depths
//   multiply(tile, row_operand, column_operand)
//   ColumnBlock<T, Rows, Width> shared memory whose rows are columns and whose channels are depths
//   DepthBlock<T, Rows, Width>  shared memory whose rows are depths and whose channels are columns
//
// Both blocks have store(row, channel, chunks) and operand(tile, step). A store takes one row, or two for a
// block with kWantsPairs.

#include "kernels/arch/chunk.h"

namespace fattn {
inline constexpr int kDepth = 16;
}

#if defined(FATTN_NVIDIA)
#include "kernels/arch/mma_sync.h"
#elif defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#include "kernels/arch/mfma.h"
#elif defined(__GFX11__) || defined(__GFX12__)
#include "kernels/arch/wmma.h"
#else
#include "kernels/arch/dot.h"
#endif
