#include "ops/numbers.h"

#include <cmath>

namespace fattn::sim {
namespace {

__m256i load(const u32* from) { return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)); }

int mantissa_bits(Float8 format) { return format.e5m2 ? 2 : 3; }
int least_exponent(Float8 format) { return (format.e5m2 ? -14 : -6) - (format.fnuz ? 1 : 0); }
u32 largest_code(Float8 format) { return format.fnuz ? 0x7f : format.e5m2 ? 0x7b : 0x7e; }

}  // namespace

void widen_f16(const u32* from, u32* to, int lanes, int shift) {
  for (int i = 0; i < lanes; i += 8) {
    const __m256i words =
        _mm256_srl_epi32(load(from + i), _mm_cvtsi32_si128(shift)) & _mm256_set1_epi32(0xffff);
    const __m128i halves =
        _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    _mm256_storeu_ps(reinterpret_cast<float*>(to + i), _mm256_cvtph_ps(halves));
  }
}

void narrow_f16(const u32* from, u32* to, int lanes) {
  for (int i = 0; i < lanes; i += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_castsi256_ps(load(from + i)), _MM_FROUND_TO_NEAREST_INT);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), _mm256_cvtepu16_epi32(halves));
  }
}

float Float8::decode(u32 byte) const {
  const u32 code = byte & 0x7f;
  const float sign = (byte & 0x80) != 0 ? -1.0F : 1.0F;
  if (fnuz && (byte & 0xff) == 0x80) return NAN;
  if (code > largest_code(*this)) return e5m2 && code == 0x7c ? sign * INFINITY : NAN;
  const int bits = mantissa_bits(*this);
  const int binade = greatest(static_cast<int>(code >> bits) - 1, 0);
  return sign * static_cast<float>(code - (binade << bits)) *
         as_float((127 + least_exponent(*this) + binade - bits) << 23);
}

u32 Float8::encode(float value) const {
  const u32 sign = bits_of(value) >> 24 & 0x80;
  if (std::isnan(value)) return fnuz ? 0x80 : sign | 0x7f;
  const int bits = mantissa_bits(*this);
  const float magnitude = least(std::fabs(value), 1e9F);
  const int exponent = greatest(static_cast<int>(bits_of(magnitude) >> 23) - 127, least_exponent(*this));
  const auto steps = static_cast<u32>(std::nearbyint(std::ldexp(magnitude, bits - exponent)));
  const u32 code = ((exponent - least_exponent(*this)) << bits) + steps;
  if (code > largest_code(*this)) return fnuz ? 0x80 : sign | (largest_code(*this) + 1);
  return fnuz && code == 0 ? 0 : sign | code;
}

}  // namespace fattn::sim
