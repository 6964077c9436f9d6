#include "harness/number.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace fattn::harness {
namespace {

struct Format {
  const char* name;
  int size;
  uint64_t poison;
  int fraction_bits;  // 0 in an integer
  int bias;
  uint64_t largest;   // the code of the largest finite value
  uint64_t infinity;  // 0 if there is none
};

// In the order of fattn_dtype.
constexpr std::array<Format, 9> kFormats{{
    {"f16", 2, 0x7EA5, 10, 15, 0x7BFF, 0x7C00},
    {"bf16", 2, 0x7FE5, 7, 127, 0x7F7F, 0x7F80},
    {"f32", 4, 0x7FE5A5A5, 23, 127, 0x7F7FFFFF, 0x7F800000},
    {"e4m3fn", 1, 0x7F, 3, 7, 0x7E, 0},
    {"e4m3fnuz", 1, 0x80, 3, 8, 0x7F, 0},
    {"e5m2", 1, 0x7E, 2, 15, 0x7B, 0x7C},
    {"i32", 4, 0x6BADBAD5},
    {"i64", 8, 0x6BADBAD56BADBAD5},
    {"bool", 1, 0xA5},
}};

const Format& format_of(fattn_dtype dtype) { return kFormats.at(dtype - 1); }
uint64_t sign_bit(const Format& format) { return uint64_t{1} << (8 * format.size - 1); }
double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(1023 + exponent) << 52);
}

}  // namespace

const char* name_of(fattn_dtype dtype) { return format_of(dtype).name; }
int size_of(fattn_dtype dtype) { return format_of(dtype).size; }
int significant_bits(fattn_dtype dtype) { return format_of(dtype).fraction_bits + 1; }
double unit_roundoff(fattn_dtype dtype) { return power_of_two(-significant_bits(dtype)); }
uint64_t poison_of(fattn_dtype dtype) { return format_of(dtype).poison; }

uint64_t encode(fattn_dtype dtype, double value) {
  const Format& format = format_of(dtype);
  if (format.fraction_bits == 0) return static_cast<int64_t>(value);
  if (std::isnan(value)) return format.poison;
  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - format.bias);
  // The leading bit, and a carry out of the fraction, both add to the exponent field.
  uint64_t code = (static_cast<uint64_t>(exponent + format.bias - 1) << format.fraction_bits) +
                  std::llrint(magnitude * power_of_two(format.fraction_bits - exponent));
  if (code > format.largest) {
    const bool saturates = format.size == 1 && (format.infinity == 0 || std::isfinite(value));
    code = saturates ? format.largest : format.infinity;
  }
  const bool negative = std::signbit(value) && (code != 0 || dtype != FATTN_F8_E4M3FNUZ);
  return negative ? code | sign_bit(format) : code;
}

double decode(fattn_dtype dtype, uint64_t bits) {
  const Format& format = format_of(dtype);
  if (dtype == FATTN_I32) return static_cast<int32_t>(bits);
  if (format.fraction_bits == 0) return static_cast<double>(static_cast<int64_t>(bits));
  if (bits == format.poison) return kNaN;
  const double sign = (bits & sign_bit(format)) != 0 ? -1 : 1;
  const uint64_t code = bits & (sign_bit(format) - 1);
  if (code > format.largest) return code == format.infinity ? sign * kInfinity : kNaN;
  const uint64_t field = std::max<uint64_t>(code >> format.fraction_bits, 1);
  const uint64_t significand = code - ((field - 1) << format.fraction_bits);
  return sign * static_cast<double>(significand) *
         power_of_two(static_cast<int>(field) - format.bias - format.fraction_bits);
}

double round_to_bits(int bits, double value) {
  if (bits >= 53 || !std::isfinite(value)) return value;
  const uint64_t unit = uint64_t{1} << (53 - bits);
  const auto code = std::bit_cast<uint64_t>(value);
  return std::bit_cast<double>((code + unit / 2 - ((code & unit) != 0 ? 0 : 1)) & ~(unit - 1));
}

}  // namespace fattn::harness
