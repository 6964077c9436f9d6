#pragma once

#include <immintrin.h>

#include <bit>

#include "isa/types.h"

namespace fattn::sim {

inline u32 bits_of(float value) { return std::bit_cast<u32>(value); }
inline float as_float(u32 bits) { return std::bit_cast<float>(bits); }

inline float flush(float value) {
  return (bits_of(value) & 0x7f800000) == 0 ? as_float(bits_of(value) & 0x80000000) : value;
}

// These read the low 16 bits.
inline float from_bf16(u32 bits) { return as_float(bits << 16); }
inline float from_f16(u32 bits) { return _cvtsh_ss(static_cast<u16>(bits)); }

inline u32 to_f16(float value) { return _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT); }
inline u32 to_f16_toward_zero(float value) { return _cvtss_sh(value, _MM_FROUND_TO_ZERO); }
inline u32 to_bf16(float value) {
  const u32 bits = bits_of(value);
  return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Whole registers: the f16 that starts at bit `shift` of each lane to a float's bits, and back into the low
// half.
inline void widen_f16(const u32* from, u32* to, int lanes, int shift) {
  for (int i = 0; i < lanes; i += 8) {
    const __m256i words = _mm256_srl_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i)),
                                           _mm_cvtsi32_si128(shift)) &
                          _mm256_set1_epi32(0xffff);
    const __m128i halves =
        _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    _mm256_storeu_ps(reinterpret_cast<float*>(to + i), _mm256_cvtph_ps(halves));
  }
}

inline void narrow_f16(const u32* from, u32* to, int lanes) {
  for (int i = 0; i < lanes; i += 8) {
    const __m128i halves =
        _mm256_cvtps_ph(_mm256_castsi256_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i))),
                        _MM_FROUND_TO_NEAREST_INT);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), _mm256_cvtepu16_epi32(halves));
  }
}

// E4M3 ("fp8") and E5M2 ("bf8"). FNUZ has a bias one higher than OCP, no infinity, and 0x80 as its only NaN.
struct Float8 {
  bool e5m2, fnuz;

  float decode(u32 byte) const;
  u32 encode(float value) const;  // to nearest even; overflow gives infinity where there is one, else NaN
};

inline u32 saturate_u32(double value) {
  return value >= 4294967295.0 ? ~0U : value > 0 ? static_cast<u32>(value) : 0;
}
inline i32 saturate_i32(double value) {
  if (value != value) return 0;
  return value >= 2147483647.0 ? INT32_MAX : value <= -2147483648.0 ? INT32_MIN : static_cast<i32>(value);
}

inline u32 reverse_bits(u32 x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}

// The bit searches give -1 when there is no such bit.
template <class T>
i32 leading_zeros(T x) {
  return x == 0 ? -1 : std::countl_zero(x);
}
template <class T>
i32 trailing_zeros(T x) {
  return x == 0 ? -1 : std::countr_zero(x);
}

template <class T>
T least(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T greatest(T a, T b) {
  return a < b ? b : a;
}

}  // namespace fattn::sim
