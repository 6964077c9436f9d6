#pragma once

#include "kernels/arch/portable.h"

// Storage types and their conversions, for host and device. Every conversion rounds to nearest even.

namespace fattn {

struct Half {
  u16 bits;
};
#if defined(__aarch64__) && !defined(__clang__) && !defined(FATTN_NVIDIA)
using NativeHalf = __fp16;  // g++ 12 has no _Float16 there
#elif !defined(FATTN_NVIDIA)
using NativeHalf = _Float16;
#endif
struct BFloat16 {
  u16 bits;
};

template <int MantissaBits, int Bias, u32 LargestCode, u32 NanCode>
struct Float8 {
  static constexpr int kMantissaBits = MantissaBits, kBias = Bias;
  static constexpr u32 kLargestCode = LargestCode, kNanCode = NanCode;
  u8 bits;
};
using E4M3 = Float8<3, 7, 0x7e, 0x7f>;
using E4M3Fnuz = Float8<3, 8, 0x7f, 0x80>;
using E5M2 = Float8<2, 15, 0x7b, 0x7f>;

FATTN_INLINE float to_float(float x) { return x; }
FATTN_INLINE float to_float(BFloat16 x) { return bit_cast<float>(u32{x.bits} << 16); }

FATTN_INLINE float to_float(Half x) {
#ifdef FATTN_NVIDIA
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  return static_cast<float>(bit_cast<NativeHalf>(x));
#endif
}

// An fp8 code's fields, moved into a half's, give its value but for the exponent bias.
template <int M, int Bias, u32 Largest, u32 Nan>
FATTN_INLINE float to_float(Float8<M, Bias, Largest, Nan> x) {
  const u32 code = x.bits;
  const Half moved{static_cast<u16>((code & 0x80) << 8 | (code & 0x7f) << (10 - M))};
  const float value = to_float(moved) * static_cast<float>(1 << (15 - Bias));
  const bool is_nan = Nan == 0x80 ? code == Nan : (code & 0x7f) == Nan;
  return is_nan ? not_a_number() : value;
}

namespace detail {

// Rounds to nearest even at bit `Dropped`, leaving the dropped bits unspecified.
template <int Dropped>
FATTN_INLINE u32 round_bits(u32 bits) {
  return bits + ((1u << (Dropped - 1)) - 1) + (bits >> Dropped & 1);
}

// Saturates, infinities included.
template <class T>
FATTN_INLINE T to_float8(float x) {
  constexpr int kDropped = 23 - T::kMantissaBits;
  constexpr u32 kSmallestNormal = u32{128 - T::kBias} << 23;
  constexpr u32 kSubnormalAligner = kSmallestNormal + (u32{kDropped} << 23);  // its ulp is one fp8 subnormal
  const u32 sign = bit_cast<u32>(x) >> 24 & 0x80;
  const u32 size = bit_cast<u32>(x) & 0x7fffffff;
  if (size > 0x7f800000) return {T::kNanCode};
  const u32 code =
      size < kSmallestNormal
          ? bit_cast<u32>(bit_cast<float>(size) + bit_cast<float>(u32{kSubnormalAligner})) - kSubnormalAligner
          : lesser((round_bits<kDropped>(size) - kSmallestNormal + (1u << 23)) >> kDropped, T::kLargestCode);
  return {static_cast<u8>((sign | code) == T::kNanCode ? 0 : sign | code)};  // fnuz has no -0
}

}  // namespace detail

template <class T>
FATTN_INLINE T from_float(float x) {
  if constexpr (kSame<T, float>) {
    return x;
  } else if constexpr (sizeof(T) == 1) {
    return detail::to_float8<T>(x);
  } else {
    T narrow;
#ifdef FATTN_NVIDIA
    if constexpr (kSame<T, Half>) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    if constexpr (kSame<T, BFloat16>) asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
#else
    if constexpr (kSame<T, Half>) narrow = bit_cast<Half>(static_cast<NativeHalf>(x));
    if constexpr (kSame<T, BFloat16>) {
      narrow.bits = static_cast<u16>(x != x ? 0x7fc0 : detail::round_bits<16>(bit_cast<u32>(x)) >> 16);
    }
#endif
    return narrow;
  }
}

}  // namespace fattn
