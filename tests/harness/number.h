#pragma once

#include <cstdint>
#include <limits>

#include "fattn.h"

// The element types, from their definitions. Every value of every floating type is a double.

namespace fattn::harness {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

const char* name_of(fattn_dtype dtype);
int size_of(fattn_dtype dtype);
int significant_bits(fattn_dtype dtype);
double unit_roundoff(fattn_dtype dtype);

// Rounds to nearest even. The fp8 types saturate; the others overflow to infinity.
uint64_t encode(fattn_dtype dtype, double value);
double decode(fattn_dtype dtype, uint64_t bits);
inline double round_to(fattn_dtype dtype, double value) { return decode(dtype, encode(dtype, value)); }

// Rounds to nearest even with no limit on the exponent.
double round_to_bits(int bits, double value);

// A NaN that arithmetic does not produce, where the type has several; junk in an integer.
uint64_t poison_of(fattn_dtype dtype);

}  // namespace fattn::harness
