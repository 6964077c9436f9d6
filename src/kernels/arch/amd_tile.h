#pragma once

#include "kernels/arch/chunk.h"

// What AMD's matrix forms share. The product is formed transposed, so a lane holds one row, and the two
// halves of the wave hold the first and the last 8 of every 16 columns.

namespace fattn {

inline constexpr int kTileRows = kLanes / 2;
inline constexpr int kLaneRows = 1;
inline constexpr int kSlotRun = 8;
inline constexpr bool kHasAsyncCopy = false;
FATTN_INLINE void copy_word_async(void*, const void*) {}
FATTN_INLINE void end_copy_batch() {}
template <int Pending>
FATTN_INLINE void await_copies() {}

FATTN_INLINE int wave_half() { return static_cast<u32>(lane_index()) / kTileRows; }

FATTN_INLINE constexpr int slot_row(int) { return 0; }
FATTN_INLINE constexpr int slot_column(int slot) { return slot / 8 * 16 + slot % 8; }
FATTN_INLINE int lane_row(int) { return static_cast<u32>(lane_index()) % kTileRows; }
FATTN_INLINE int lane_column() { return 8 * wave_half(); }
FATTN_INLINE int chunk_row() { return lane_row(0); }
FATTN_INLINE int chunk_column() { return lane_column(); }

template <class T>
FATTN_INLINE Chunk<T> swap_chunk(const Chunk<T>& chunk) {
  return chunk;
}

template <class Combine>
FATTN_INLINE float across_row(float x, Combine combine) {
  return combine(x, shuffle_xor<kTileRows>(x));
}

// An operand of which each half of the wave holds 8 depths.
template <class T>
struct HalfOperand {
  Vector<u32, 4> words;

  FATTN_INLINE static HalfOperand of(const Chunk<T>& chunk) { return {bit_cast<Vector<u32, 4>>(chunk)}; }
  FATTN_INLINE static HalfOperand read(const u16* depths) {
    return {*reinterpret_cast<const Vector<u32, 4>*>(depths + lane_column())};
  }
};

// An operand of which both halves hold all 16.
template <class T>
struct WholeOperand {
  Vector<u32, 8> words;

  FATTN_INLINE static WholeOperand of(const Chunk<T>& chunk) {
    WholeOperand operand;
    FATTN_UNROLL
    for (int i = 0; i < 4; ++i) {
      const u32 own = chunk.words[i], other = shuffle_xor<kTileRows>(own);
      operand.words[i] = wave_half() == 0 ? own : other;
      operand.words[i + 4] = wave_half() == 0 ? other : own;
    }
    return operand;
  }
  FATTN_INLINE static WholeOperand read(const u16* depths) {
    const auto* parts = reinterpret_cast<const Vector<u32, 4>*>(depths);
    return {__builtin_shufflevector(parts[0], parts[1], 0, 1, 2, 3, 4, 5, 6, 7)};
  }
};

// One line of LDS for each column, in the order `Unit::line_of` that gives a lane neighbouring columns. A
// line is an odd number of 16-byte words, which spreads the reads over all banks.
template <class Unit, class T, int Columns, int Depths>
struct OperandLines {
  static constexpr int kPitch = Depths + 8;
  alignas(16) u16 lines[Columns][kPitch];

  FATTN_INLINE auto operand(int tile, int step) const {
    return Unit::template read<T, kPitch>(&lines[tile * Unit::kColumns][step * kDepth]);
  }
};

template <class Unit, class T, int Rows, int Width>
struct StraightBlock : OperandLines<Unit, T, Rows, Width> {
  static constexpr int kRows = Rows, kWidth = Width;
  static constexpr bool kTransposes = false;

  FATTN_INLINE void store(int row, int channel, const Chunk<T> (&chunk)[1]) {
    *reinterpret_cast<Vector<u32, 4>*>(&this->lines[Unit::line_of(row)][channel]) =
        bit_cast<Vector<u32, 4>>(chunk[0]);
  }
};

template <class Unit, class T, int Rows, int Width>
struct TransposingBlock : OperandLines<Unit, T, Width, Rows> {
  static constexpr int kRows = Rows, kWidth = Width;
  static constexpr bool kTransposes = true;

  template <int Count>
  FATTN_INLINE void store(int row, int channel, const Chunk<T> (&chunks)[Count]) {
    FATTN_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      Vector<u32, Count / 2> pairs;
      FATTN_UNROLL
      for (int pair = 0; pair < Count / 2; ++pair) {
        const u32 first = chunks[2 * pair].words[i / 2], second = chunks[2 * pair + 1].words[i / 2];
        pairs[pair] = i % 2 == 0 ? low_halves(first, second) : high_halves(first, second);
      }
      // line_of only moves bits, so it distributes over this sum and `i` becomes a constant offset.
      *reinterpret_cast<decltype(pairs)*>(&this->lines[Unit::line_of(channel) + Unit::line_of(i)][row]) =
          pairs;
    }
  }
};

}  // namespace fattn
