#pragma once

#include "kernels/view.h"

// A counter-based generator: whether an element is kept depends on (seed, offset, sequence, head, row,
// column) alone, so every device, tiling and pass draws the same mask. Rows are queries and columns keys.
//
// Only the words of a (sequence, head) take a full hash. Rows and columns enter by addition, so a lane may
// walk along either, and an element then costs two 24-bit multiplies, which AMD cards issue at full rate.

namespace fattn {

struct DropoutParams {
  View<1> state;  // seed and offset on the device; the next two are then 0
  u64 seed, offset;
  u32 threshold;     // p * 2^32: smaller draws are dropped
  float keep_scale;  // 1 / (1 - p)
};

namespace detail {

// Folds `value` into `hash` with the output function of SplitMix64.
FATTN_INLINE u64 absorb(u64 hash, u64 value) {
  u64 x = (hash ^ value) + 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace detail

// The draws of one matrix, counted from some origin.
struct Dropout {
  u32 counter;
  u32 tweak;  // moves with the row alone, so rows whose counters meet still draw differently
  u32 threshold;

  FATTN_INLINE static Dropout of(const DropoutParams& p, int sequence, int head) {
    // One of the two sources is zero. A choice between them would become one between their addresses, for
    // which AMD's compiler copies the parameters to scratch memory.
    const u64 seed = p.seed + (p.state ? p.state.at<u64>(0) : 0);
    const u64 offset = p.offset + (p.state ? p.state.at<u64>(1) : 0);
    const u64 matrix = u64{static_cast<u32>(sequence)} << 32 | static_cast<u32>(head);
    const u64 words = detail::absorb(detail::absorb(detail::absorb(0, seed), offset), matrix);
    return {static_cast<u32>(words), static_cast<u32>(words >> 32), p.threshold};
  }

  // Moves the origin. Do so once for a lane's tile, so that the positions within it are constants.
  FATTN_INLINE Dropout from(int row, int column) const {
    const u32 i = row, j = column;
    return {counter + i * 0xc13fa9a9u + j * 0x91e10da5u, tweak + i * 0x9e3779b9u, threshold};
  }

  FATTN_INLINE u32 draw(int row, int column) const {
    const Dropout at = from(row, column);
    const u32 mixed = fold(at.counter) * 0xd35a2du + at.tweak;
    return fold(mixed) * 0xb5c94bu;
  }

  FATTN_INLINE bool keeps(int row, int column) const { return draw(row, column) >= threshold; }

 private:
  FATTN_INLINE static u32 fold(u32 x) { return (x ^ x >> 16) & 0xffffff; }
};

}  // namespace fattn
