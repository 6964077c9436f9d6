#pragma once

#include "kernels/arch/matrix.h"
#include "kernels/arch/tma.h"
#include "kernels/arch/wgmma_operands.h"

// Hopper's asynchronous products. A group of four warps multiplies 64 rows at once; each warp's 16 rows have
// the layout of mma_sync.h, so all that is written on tiles serves both.

namespace fattn {

inline constexpr int kGroupThreads = 128;
inline constexpr int kGroupRows = 64;

namespace detail {

// The low word of a 128-byte-swizzled matrix's descriptor, whose next panel is `panel_bytes` on. The high
// word, the same for all, gives the swizzle and the 1024 bytes of 8 rows.
FATTN_INLINE u32 describe(const void* first, u32 panel_bytes) {
  return panel_bytes >> 4 << 16 | (shared_address(first) & 0x3ffff) >> 4;
}

FATTN_INLINE u64 advanced(u32 matrix, u32 bytes) {
  u64 descriptor;
  asm("mov.b64 %0, {%1, 0x40000040};" : "=l"(descriptor) : "r"(matrix + (bytes >> 4)));
  return descriptor;
}

// The inputs are listed as read-write operands only to come first; nothing writes them.
#define FATTN_WGMMA(tiles, columns, type, operands, ...)                                            \
  asm volatile(                                                                                     \
      "{ .reg .pred add; setp.ne.b32 add, %1, 0;\n"                                                 \
      "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type " {" FATTN_SUMS_##tiles \
      "}, " operands "; }"                                                                          \
      : "+l"(columns_matrix), "+r"(add), __VA_ARGS__, FATTN_TILES_##tiles)
#define FATTN_WGMMA_TYPES(tiles, columns, ...)                                                 \
  if constexpr (N == tiles && kSame<T, Half>) FATTN_WGMMA(tiles, columns, "f16", __VA_ARGS__); \
  if constexpr (N == tiles && kSame<T, BFloat16>) FATTN_WGMMA(tiles, columns, "bf16", __VA_ARGS__);

// `Turned` matrices have their depths down the rows.
template <class T, bool Turned = false, int N>
FATTN_INLINE void multiply_shared(Tile (&strip)[N], u64 rows_matrix, u64 columns_matrix, u32 add) {
  u32 spare[3];
#define FATTN_ORDER(tiles, columns, order)                                                          \
  FATTN_WGMMA_TYPES(tiles, columns, "%2, %0, add, 1, 1, " order, "+l"(rows_matrix), "=r"(spare[0]), \
                    "=r"(spare[1]), "=r"(spare[2]))
#define FATTN_FORM(tiles, columns) FATTN_ORDER(tiles, columns, "0, 0")
  if constexpr (Turned) {
    static_assert(N == 4);
    FATTN_ORDER(4, 64, "1, 1")
  } else {
    FATTN_EACH_WIDTH(FATTN_FORM)
  }
#undef FATTN_ORDER
#undef FATTN_FORM
}

template <class T, int N>
FATTN_INLINE void multiply_transposed(Tile (&strip)[N], RowOperand<T> rows, u64 columns_matrix, u32 add){
#define FATTN_FORM(tiles, columns)                                                             \
  FATTN_WGMMA_TYPES(tiles, columns, "{%2, %3, %4, %5}, %0, add, 1, 1, 1", "+r"(rows.words[0]), \
                    "+r"(rows.words[1]), "+r"(rows.words[2]), "+r"(rows.words[3]))
    FATTN_EACH_WIDTH(FATTN_FORM)
#undef FATTN_FORM
}

#undef FATTN_WGMMA_TYPES
#undef FATTN_WGMMA

FATTN_INLINE void open_batch() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
FATTN_INLINE void close_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

}  // namespace detail

// Keeps the compiler from moving work on a strip across this point.
template <int N>
FATTN_INLINE void pin(Tile (&strip)[N]) {
  FATTN_UNROLL
  for (int i = 0; i < N * kSlots; ++i) pin(strip[i / kSlots][i % kSlots]);
}

// Starts strip = 64 rows of `rows`, from `first_row`, times the rows of `columns`.
template <class T, int N, int Rows, int Columns, int Width>
FATTN_INLINE void start_product(Tile (&strip)[N], const SwizzledBlock<Rows, Width>& rows, int first_row,
                                const SwizzledBlock<Columns, Width>& columns) {
  const u32 rows_matrix = detail::describe(rows.panels[0][first_row], 0);
  const u32 columns_matrix = detail::describe(&columns, 0);
  detail::open_batch();
  FATTN_UNROLL
  for (int step = 0; step < Width / kDepth; ++step) {
    const int panel = step / 4, within = step % 4 * kDepth * 2;
    detail::multiply_shared<T>(strip, detail::advanced(rows_matrix, panel * sizeof rows.panels[0] + within),
                               detail::advanced(columns_matrix, panel * sizeof columns.panels[0] + within),
                               step > 0);
  }
  detail::close_batch();
}

// Starts strip = (or +=) row operands times a block whose rows are the depths.
template <int N, class Operands, int Depths, int Width>
FATTN_INLINE void start_product(Tile (&strip)[N], const Operands& rows,
                                const SwizzledBlock<Depths, Width>& block, bool add, int first_panel = 0) {
  const u32 matrix = detail::describe(block.panels[first_panel], sizeof block.panels[0]);
  pin(strip);
  detail::open_batch();
  FATTN_UNROLL
  for (int step = 0; step < Depths / kDepth; ++step) {
    detail::multiply_transposed(strip, rows[step],
                                detail::advanced(matrix, step * kDepth * sizeof block.panels[0][0]),
                                add || step > 0);
  }
  detail::close_batch();
}

// Waits for all products but the latest `Pending`, and so for `strip`.
template <int Pending, int N>
FATTN_INLINE void await_product(Tile (&strip)[N]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
  pin(strip);
}

template <int Registers>
FATTN_INLINE void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
FATTN_INLINE void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

// Groups take turns at the matrix unit, so that one's softmax runs under the next one's products.
FATTN_INLINE void await_turn(int group) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * kGroupThreads) : "memory");
}
FATTN_INLINE void give_turn(int group) {
  asm volatile("bar.arrive %0, %1;" ::"r"(1 + group), "n"(2 * kGroupThreads) : "memory");
}

}  // namespace fattn
