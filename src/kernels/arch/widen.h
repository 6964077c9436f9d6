#pragma once

#include "kernels/arch/chunk.h"

// fp8 to a 16-bit type, which is always exact.

namespace fattn {

namespace detail {

// Codes 2 * pair and 2 * pair + 1 of a word, as two halves.
template <class Stored>
FATTN_INLINE u32 to_half_pair(u32 word, int pair) {
#ifdef FATTN_NVIDIA
  const u32 raised = __byte_perm(word, 0, pair == 0 ? 0x1404 : 0x3424);
#else
  const u32 raised = __builtin_amdgcn_perm(0, word, pair == 0 ? 0x010c000c : 0x030c020c);
#endif
  if constexpr (kSame<Stored, E5M2>) return raised;
#if defined(FATTN_NVIDIA) && __CUDA_ARCH__ >= 890
  if constexpr (kSame<Stored, E4M3>) {
    u32 halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(static_cast<u16>(word >> 16 * pair)));
    return halves;
  }
#endif
  // As to_float does, on both halves at once. Bit 14 of `nan` marks the NaN code.
  const u32 size = raised >> 1 & 0x3f803f80, sign = raised & 0x80008000;
  const u32 nan = (kSame<Stored, E4M3> ? size + 0x00800080 : (0x40004000 - size) & sign >> 1) & 0x40004000;
  const u32 moved = sign | size | (nan * 2 - (nan >> 5));
  constexpr u32 kUnbias = u32{30 - Stored::kBias} * 0x04000400;
#ifdef FATTN_NVIDIA
  u32 halves;
  asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(halves) : "r"(moved), "r"(kUnbias));
  return halves;
#else
  return bit_cast<u32>(bit_cast<Vector<_Float16, 2> >(moved) * bit_cast<Vector<_Float16, 2> >(u32{kUnbias}));
#endif
}

}  // namespace detail

template <class T, class Stored>
FATTN_INLINE Chunk<T> widen(const Chunk<Stored>& stored) {
  if constexpr (kSame<T, Stored>) {
    return stored;
  } else {
    Chunk<Half> halves;
    Chunk<T> wide;
    FATTN_UNROLL
    for (int i = 0; i < 4; ++i) {
      wide.words[i] = halves.words[i] = detail::to_half_pair<Stored>(stored.words[i / 2], i % 2);
      if constexpr (kSame<T, BFloat16>) {
        const float low = to_float(halves[2 * i]), high = to_float(halves[2 * i + 1]);
#ifdef FATTN_NVIDIA
        wide.words[i] = __byte_perm(bit_cast<u32>(low), bit_cast<u32>(high), 0x7632);
#else
        wide.words[i] = high_halves(bit_cast<u32>(low), bit_cast<u32>(high));
#endif
      }
    }
    return wide;
  }
}

}  // namespace fattn
