#pragma once

#include "kernels/arch/wgmma.h"
#include "kernels/tile.h"

// A product whose rows are the columns of a strip. wgmma turns an operand only on its way from shared memory,
// so the strip goes there first.

namespace fattn {

// Writes the warp's 16 rows, from `first_row`. Call publish_shared before handing them on.
template <class T, int Rows, int Width>
FATTN_INLINE void store_operands(SwizzledBlock<Rows, Width>& block, int first_row,
                                 const RowOperands<T, Width>& operands) {
  const int lane = lane_index();
  const u32 first = shared_address(block.word(first_row + (lane & 15), lane >> 4));
  FATTN_UNROLL
  for (int step = 0; step < Width / kDepth; ++step) {
    const RowOperand<T> operand = operands[step];
    const u32 address = (first ^ step % 4 * 32) + step / 4 * static_cast<u32>(sizeof block.panels[0]);
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(operand.words[0]), "r"(operand.words[1]), "r"(operand.words[2]), "r"(operand.words[3])
                 : "memory");
  }
}

// Starts strip = one panel of `rows`, turned, times one panel of `columns`. The rows of both are the depths.
template <class T, int N, int Depths, int RowWidth, int ColumnWidth>
FATTN_INLINE void start_turned_product(Tile (&strip)[N], const SwizzledBlock<Depths, RowWidth>& rows,
                                       int row_panel, const SwizzledBlock<Depths, ColumnWidth>& columns,
                                       int column_panel) {
  const u32 rows_matrix = detail::describe(rows.panels[row_panel], sizeof rows.panels[0]);
  const u32 columns_matrix = detail::describe(columns.panels[column_panel], sizeof columns.panels[0]);
  detail::open_batch();
  FATTN_UNROLL
  for (int step = 0; step < Depths / kDepth; ++step) {
    const u32 offset = step * kDepth * sizeof rows.panels[0][0];
    detail::multiply_shared<T, true>(strip, detail::advanced(rows_matrix, offset),
                                     detail::advanced(columns_matrix, offset), step > 0);
  }
  detail::close_batch();
}

}  // namespace fattn
