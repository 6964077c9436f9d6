#pragma once

#include "kernels/arch/matrix.h"

// A strip is one tile of rows by several tiles of columns: `Tile strip[N]`. Written once over arch/matrix.h.

namespace fattn {

inline constexpr int kTileSteps = kTileColumns / kDepth;

// A value for each row that the lane holds.
template <class T>
struct PerRow {
  T rows[kLaneRows];
  FATTN_INLINE T& operator[](int row) { return rows[row]; }
  FATTN_INLINE const T& operator[](int row) const { return rows[row]; }
};

template <class Visit>
FATTN_INLINE void for_each_row(Visit visit) {
  FATTN_UNROLL
  for (int row = 0; row < kLaneRows; ++row) visit(row);
}

// Calls visit(value, row, column). The column is a constant, to which lane_column() must be added.
template <int N, class Visit>
FATTN_INLINE void for_each_element(const Tile (&strip)[N], Visit visit) {
  FATTN_UNROLL
  for (int tile = 0; tile < N; ++tile) {
    FATTN_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      visit(strip[tile][slot], slot_row(slot), tile * kTileColumns + slot_column(slot));
    }
  }
}

// As for_each_element, and replaces each value by the result.
template <int N, class Change>
FATTN_INLINE void map_elements(Tile (&strip)[N], Change change) {
  FATTN_UNROLL
  for (int tile = 0; tile < N; ++tile) {
    FATTN_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      strip[tile][slot] = change(strip[tile][slot], slot_row(slot), tile * kTileColumns + slot_column(slot));
    }
  }
}

template <int N>
FATTN_INLINE void scale_rows(Tile (&strip)[N], const PerRow<float>& factors) {
  map_elements(strip, [&](float x, int row, int) FATTN_LAMBDA { return x * factors[row]; });
}

// Completes products, where a tile needs only some of the wave's lanes and its copies each sum some of the
// depths.
template <int N>
FATTN_INLINE void add_copies(Tile (&strip)[N]) {
  constexpr int kTileLanes = kTileRows * kTileColumns / kSlots;
  map_elements(strip,
               [](float x, int, int) FATTN_LAMBDA { return reduce_lanes<kLanes, kTileLanes>(x, Add{}); });
}

// The lane's slots of 16 columns.
template <class T, bool KeepNan = true, int N>
FATTN_INLINE Chunk<T> pack_step(const Tile (&strip)[N], int step) {
  float values[kChunk];
  FATTN_UNROLL
  for (int i = 0; i < kChunk; ++i) values[i] = strip[step / kTileSteps][step % kTileSteps * kChunk + i];
  return to_chunk<T, KeepNan>(values);
}

// A tile of rows by `Width` channels, as the row operand of a product. A lean one takes the least registers,
// and on targets that repeat their operands is spread again at every use.
template <class T, int Width, bool Lean = false>
struct RowOperands {
  static constexpr int kSteps = Width / kDepth;
  RowOperand<T> steps[kSteps];

  FATTN_INLINE void set(int step, const Chunk<T>& slots) { steps[step] = RowOperand<T>::of(slots); }
  FATTN_INLINE RowOperand<T> operator[](int step) const { return steps[step]; }
};

template <class T, int Width>
struct RowOperands<T, Width, true> {
  static constexpr int kSteps = Width / kDepth;
  mutable Chunk<T> steps[kSteps];

  FATTN_INLINE void set(int step, const Chunk<T>& slots) { steps[step] = slots; }
  FATTN_INLINE RowOperand<T> operator[](int step) const {
    // Unpinned, every step may be spread before the first product.
    if constexpr (sizeof(RowOperand<T>) != sizeof(Chunk<T>)) {
      for (u32& word : steps[step].words) pin(word);
    }
    return RowOperand<T>::of(steps[step]);
  }

  FATTN_INLINE void pin_all() {
    FATTN_UNROLL
    for (int word = 0; word < 4 * kSteps; ++word) pin(steps[word / 4].words[word % 4]);
  }
};

// The same in shared memory, where registers are short. Each lane reads back only what it wrote.
template <class T, int Width>
struct ParkedOperands {
  static constexpr int kSteps = Width / kDepth;
  using Place = Chunk<T>[kSteps][kLanes];
  Place* place;

  FATTN_INLINE void set(int step, const Chunk<T>& slots) { (*place)[step][lane_index()] = slots; }
  FATTN_INLINE RowOperand<T> operator[](int step) const {
    const Chunk<T> slots = (*place)[step][lane_index()];
    return RowOperand<T>::of(slots);
  }
};

// A strip's columns become the next product's depths.
template <bool KeepNan, class T, int Width, bool Lean, int N>
FATTN_INLINE void to_operands(RowOperands<T, Width, Lean>& operands, const Tile (&strip)[N]) {
  FATTN_UNROLL
  for (int step = 0; step < Width / kDepth; ++step) operands.set(step, pack_step<T, KeepNan>(strip, step));
}

// The column operands of a product of N tiles, step by step. Short of registers, the compiler puts each read
// just before its product: `Ahead` keeps that many in flight.
template <int Ahead, int N, int Steps, class Block>
struct ColumnReads {
  static constexpr int kCount = Steps * N;
  const Block& block;
  decltype(block.operand(0, 0)) operands[kCount];

  FATTN_INLINE explicit ColumnReads(const Block& block) : block(block) {}

  FATTN_INLINE void read(int index) {
    if (index < kCount) operands[index] = block.operand(index % N, index / N);
  }
  FATTN_INLINE void start() {
    FATTN_UNROLL
    for (int index = 0; index < Ahead; ++index) read(index);
  }
};

struct Nothing {
  FATTN_INLINE void operator()(int) const {}
};

// Adds rows times the block of `columns`, which has been started, to the strips. Several tiles of rows share
// each read. Before each product it calls meanwhile(how many are left).
template <int Ahead, int RowTiles, int N, int Steps, class Operands, class Block, class Meanwhile>
FATTN_INLINE void multiply_reads(Tile (&strips)[RowTiles][N], const Operands (&rows)[RowTiles],
                                 ColumnReads<Ahead, N, Steps, Block>& columns, Meanwhile meanwhile) {
  unrolled<Steps>([&](int step) FATTN_LAMBDA {
    decltype(rows[0][0]) operands[RowTiles];
    FATTN_UNROLL
    for (int i = 0; i < RowTiles; ++i) operands[i] = rows[i][step];
    FATTN_UNROLL
    for (int tile = 0; tile < N; ++tile) {
      const int index = step * N + tile;
      columns.read(index + Ahead);
      meanwhile(columns.kCount - index);
      if constexpr (Ahead > 0) keep_reads_and_products_in_order();
      FATTN_UNROLL
      for (int i = 0; i < RowTiles; ++i) {
        multiply(strips[i][tile], operands[i], columns.operands[index]);
        if constexpr (Ahead > 0) keep_product_here(strips[i][tile]);
      }
    }
  });
}

template <int Ahead, int RowTiles, int N, class Operands, class Block>
FATTN_INLINE void multiply_block(Tile (&strips)[RowTiles][N], const Operands (&rows)[RowTiles],
                                 const Block& block) {
  ColumnReads<Ahead, N, Operands::kSteps, Block> columns(block);
  columns.start();
  multiply_reads(strips, rows, columns, Nothing{});
}

// A row in global memory. A lane whose row does not exist has `channels` 0.
struct GlobalRow {
  char* address;
  i64 channel_stride;
  int channels;
};

// The lane's share of a tile of rows, on its way from global memory.
template <class T, int Width, bool Aligned>
struct RowLoad {
  Chunk<T> chunks[Width / kDepth];

  // `row` is that of chunk_row(), and must exist.
  FATTN_INLINE void request(const GlobalRow& row) {
    FATTN_UNROLL
    for (int step = 0; step < Width / kDepth; ++step) {
      const int first = lesser(step * kDepth + chunk_column(), (row.channels - 1) & -kChunk);
      chunks[step] =
          load_channels<T, Aligned>(row.address + first * (Aligned ? i64{sizeof(T)} : row.channel_stride),
                                    row.channel_stride, row.channels - first);
    }
  }

  // Channels past the last become 0. All loads have landed afterwards, so none is waited for in a later loop.
  template <class Operands>
  FATTN_INLINE void receive(Operands& operands, int channels) {
    if (channels < Width) {
      FATTN_UNROLL
      for (int i = 0; i < 4 * Width / kDepth; ++i) {
        const int step = i / 4, word = i % 4;
        const int kept = channels - step * kDepth - chunk_column() - (Aligned ? 0 : 2 * word);
        chunks[step].words[word] &= kept > 1 ? ~0u : kept > 0 ? 0xffffu : 0;
      }
    }
    FATTN_UNROLL
    for (int step = 0; step < Width / kDepth; ++step) {
      for (u32& word : chunks[step].words) pin(word);
      operands.set(step, swap_chunk(chunks[step]));
    }
  }
};

// Calls store(whole), where a `whole` row has all Width channels and so needs no test for each.
template <int Width, bool Aligned, class Store>
FATTN_INLINE void store_row(const GlobalRow& row, Store store) {
  if (Aligned && row.channels >= Width) {
    store(true);
  } else if (row.channels > 0) {
    store(false);
  }
}

// Writes a strip in a 16-bit type, at most 128 columns at a time. `row` is that of chunk_row().
template <class T, bool Aligned, int From = 0, int N>
FATTN_INLINE void store_strip(const Tile (&strip)[N], const GlobalRow& row) {
  constexpr int kSteps = lesser(N * kTileSteps - From, 8);
  Chunk<T> chunks[kSteps];
  FATTN_UNROLL
  for (int step = 0; step < kSteps; ++step) chunks[step] = swap_chunk(pack_step<T>(strip, From + step));
  store_row<(From + kSteps) * kDepth, Aligned>(row, [&](bool whole) FATTN_LAMBDA {
    FATTN_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      const int first = (From + step) * kDepth + chunk_column();
      if (whole || first < row.channels) {
        store_channels<Aligned>(row.address + first * (Aligned ? i64{sizeof(T)} : row.channel_stride),
                                row.channel_stride, row.channels - first, chunks[step]);
      }
    }
  });
  if constexpr (From + kSteps < N * kTileSteps) store_strip<T, Aligned, From + kSteps>(strip, row);
}

// Writes the lane's slots of its row `index` as they are.
template <bool Aligned, int N>
FATTN_INLINE void store_floats(const Tile (&strip)[N], int index, const GlobalRow& row) {
  constexpr int kWidth = Aligned ? lesser(kSlotRun, 4) : 1;
  struct alignas(4 * kWidth) Run {
    float values[kWidth];
  };
  const i64 stride = Aligned ? 4 : row.channel_stride;
  char* first = row.address + lane_column() * stride;
  store_row<N * kTileColumns, Aligned>(row, [&](bool whole) FATTN_LAMBDA {
    FATTN_UNROLL
    for (int element = 0; element < N * kSlots; element += kWidth) {
      const int tile = element / kSlots, slot = element % kSlots,
                column = tile * kTileColumns + slot_column(slot);
      if (slot_row(slot) != index) continue;
      Run run;
      FATTN_UNROLL
      for (int i = 0; i < kWidth; ++i) run.values[i] = strip[tile][slot + i];
      if (whole || column < row.channels - lane_column())
        *reinterpret_cast<Run*>(first + column * stride) = run;
    }
  });
}

}  // namespace fattn
