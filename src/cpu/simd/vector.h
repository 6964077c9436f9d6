#pragma once

#include <xsimd/xsimd.hpp>

#include "cpu/dispatch.h"
#include "kernels/arch/portable.h"

// The vectors of the instruction set being compiled. Code in this folder stays inside FATTN_ISA_NAMESPACE,
// and outside it calls only functions that are always inlined or never: tools/check looks for shared copies.

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {

inline constexpr Isa kIsa = Isa::FATTN_ISA;

using Floats = xsimd::batch<float>;
using Ints = xsimd::batch<int>;
inline constexpr int kLanes = Floats::size;

FATTN_INLINE Floats load(const float* from) { return Floats::load_unaligned(from); }
FATTN_INLINE Ints load(const int* from) { return Ints::load_unaligned(from); }
FATTN_INLINE void store(float* to, Floats value) { value.store_unaligned(to); }

// e^x for x up to 88, within an ulp or so, and 0 below -87. It does half the work of xsimd's, which also
// serves overflow and subnormal results.
FATTN_INLINE Floats exponential(Floats x) {
  const Floats rounder(0x1.8p23f + 127);  // adding it leaves the biased exponent in the low bits
  const Floats shifted = xsimd::fma(x, Floats(kLog2E), rounder);
  const Floats exponent = shifted - rounder;
  // ln 2 comes in two pieces: its rounding to one float would make every weight drift.
  const Floats rest =
      xsimd::fnma(exponent, Floats(1.42860682e-6f), xsimd::fnma(exponent, Floats(0x1.62e4p-1f), x));
  Floats power = xsimd::fma(Floats(0.00137448148f), rest, Floats(0.00836896151f));
  power = xsimd::fma(power, rest, Floats(0.0416696556f));
  power = xsimd::fma(power, rest, Floats(0.166665182f));
  power = xsimd::fma(power, rest, Floats(0.499999881f));
  power = xsimd::fma(power, rest, Floats(1));
  power = xsimd::fma(power, rest, Floats(1));
  power *= xsimd::bitwise_cast<float>(xsimd::bitwise_cast<int>(shifted) << 23);
  return xsimd::bitwise_andnot(power, xsimd::bitwise_cast(x < Floats(-87)));
}

// Transposes a matrix whose sides are multiples of kLanes.
inline void transpose(float* to, int to_stride, const float* from, int from_stride, int rows, int columns) {
  for (int row = 0; row < rows; row += kLanes) {
    for (int column = 0; column < columns; column += kLanes) {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) square[i] = load(from + (row + i) * from_stride + column);
      xsimd::transpose(square, square + kLanes);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) store(to + (column + i) * to_stride + row, square[i]);
    }
  }
}

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE
