#pragma once

#include "kernels/arch/chunk.h"

// AMD's blocks of LDS, which hold one line of depths for each column. The target's Unit supplies kColumns and
// read<T, Lines>(first), which reads the lane's share of the tile whose first line begins at `first`.

namespace fattn {

inline constexpr bool kHasAsyncCopy = false;
FATTN_INLINE void copy_word_async(void*, const void*) {}
FATTN_INLINE void end_copy_batch() {}
template <int Pending>
FATTN_INLINE void await_copies() {}

// In 16-byte words, of which the banks hold 8: a line is an odd number, every 8 lines are followed by 4, and
// in a block of 16 depths, every 16 lines by 2 more. That leaves no conflict in the reads, nor in the stores
// of a PairWalk. gfx950's reads have 16 words of banks, and need no gaps.
template <class Unit, class T, int Columns, int Depths>
class OperandLines {
 public:
  FATTN_INLINE auto operand(int tile, int step) const {
    return Unit::template read<T, OperandLines>(elements_ + start_of(tile * Unit::kColumns) + step * kDepth);
  }

  // Distributes over a sum of columns that share no bit, so the constant ones become constant offsets.
  FATTN_INLINE static constexpr u32 start_of(u32 column) {
    return column * (Depths + 8) + column / 8 * kGap + (Depths == 16 ? column / 16 * 16 : 0);
  }

 protected:
  template <class Words>
  FATTN_INLINE void write(u32 start, int depth, const Words& words) {
    *reinterpret_cast<Words*>(elements_ + start + depth) = words;
  }

 private:
#ifdef __gfx950__
  static constexpr int kGap = 0;
#else
  static constexpr int kGap = 32;
#endif
  alignas(16) u16 elements_[Columns * (Depths + 8 + kGap / 8 + (Depths == 16))];
};

template <class Unit, class T, int Rows, int Width>
struct StraightBlock : OperandLines<Unit, T, Rows, Width> {
  static constexpr int kRows = Rows, kWidth = Width;
  static constexpr bool kWantsPairs = Width % 64 != 0;  // 8 lanes on end would run into the next line

  template <int Count>
  FATTN_INLINE void store(int row, int channel, const Chunk<T> (&chunks)[Count]) {
    FATTN_UNROLL
    for (int i = 0; i < Count; ++i)
      this->write(this->start_of(row) + this->start_of(i), channel, bit_cast<Vector<u32, 4>>(chunks[i]));
  }
};

template <class Unit, class T, int Rows, int Width>
struct TransposingBlock : OperandLines<Unit, T, Width, Rows> {
  static constexpr int kRows = Rows, kWidth = Width;
  static constexpr bool kWantsPairs = true;

  FATTN_INLINE void store(int row, int channel, const Chunk<T> (&chunks)[2]) {
    FATTN_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      const u32 first = chunks[0].words[i / 2], second = chunks[1].words[i / 2];
      this->write(this->start_of(channel) + this->start_of(i), row,
                  i % 2 == 0 ? low_halves(first, second) : high_halves(first, second));
    }
  }
};

}  // namespace fattn
