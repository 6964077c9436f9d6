#include "ops/numbers.h"

#include <cmath>

namespace fattn::sim {
namespace {

int mantissa_bits(Float8 format) { return format.e5m2 ? 2 : 3; }
int least_exponent(Float8 format) { return (format.e5m2 ? -14 : -6) - (format.fnuz ? 1 : 0); }
u32 largest_code(Float8 format) { return format.fnuz ? 0x7f : format.e5m2 ? 0x7b : 0x7e; }

}  // namespace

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
