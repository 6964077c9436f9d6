#include <cmath>

#include "ops/vector_table.h"

namespace fattn::sim {
namespace {

// A NaN loses to a number, and -0 is less than +0.
float max_number(float a, float b) {
  return a == b ? as_float(bits_of(a) & bits_of(b)) : ((a > b) | (b != b)) != 0 ? a : b;
}
float min_number(float a, float b) {
  return a == b ? as_float(bits_of(a) | bits_of(b)) : ((a < b) | (b != b)) != 0 ? a : b;
}

// A NaN wins.
float maximum(float a, float b) { return std::isunordered(a, b) ? a + b : max_number(a, b); }
float minimum(float a, float b) { return std::isunordered(a, b) ? a + b : min_number(a, b); }

float median(float a, float b, float c) {
  if (std::isunordered(a, b) || c != c) return min_number(min_number(a, b), c);
  return max_number(min_number(a, b), min_number(max_number(a, b), c));
}

// Within one unit in the last place, as the hardware is; unlike exp2f it vectorises.
float power_of_two(float x) {
  const float bounded = least(greatest(x, -127.0F), 128.0F);
  const float whole = std::nearbyint(bounded);
  const float f = bounded - whole;
  float sum = 1.5252734e-5F;
  sum = std::fma(sum, f, 1.5403530e-4F);
  sum = std::fma(sum, f, 1.3333558e-3F);
  sum = std::fma(sum, f, 9.6181291e-3F);
  sum = std::fma(sum, f, 5.5504109e-2F);
  sum = std::fma(sum, f, 2.4022651e-1F);
  sum = std::fma(sum, f, 6.9314718e-1F);
  sum = std::fma(sum, f, 1.0F);
  const float scaled = as_float(bits_of(sum) + (static_cast<u32>(static_cast<i32>(whole)) << 23));
  return x != x ? x : x < -126.0F ? 0.0F : scaled;
}

// The unfused multiply-add, which has no subnormals.
float multiply_add(float a, float b, float c) { return flush(flush(flush(a) * flush(b)) + flush(c)); }

// Unlike from_f16 it vectorises. Scaling the integer of a subnormal keeps it exact in any floating-point
// mode.
float half_of(u32 bits) {
  const u32 magnitude = bits & 0x7fff;
  const u32 normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224 : 112) << 23);
  const u32 subnormal = bits_of(static_cast<float>(static_cast<i32>(magnitude)) * 0x1p-24F);
  return as_float((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000) << 16);
}

float dot(u32 a, u32 b, float c) {
  return std::fma(half_of(a >> 16), half_of(b >> 16), std::fma(half_of(a), half_of(b), c));
}

float dot_bf16(u32 a, u32 b, float c) {
  return std::fma(flush(from_bf16(a >> 16)), flush(from_bf16(b >> 16)),
                  std::fma(flush(from_bf16(a)), flush(from_bf16(b)), c));
}

u32 flush_halves(u32 pair) {
  return pair & ((pair & 0x7c00) != 0 ? ~0U : ~0x3ffU) & ((pair & 0x7c000000) != 0 ? ~0U : ~0x3ff0000U);
}

template <class T>
i32 exponent_of(T x) {
  int exponent = 0;
  if (std::isfinite(x)) std::frexp(x, &exponent);
  return exponent;
}

template <class T>
T mantissa_of(T x) {
  int exponent = 0;
  return std::frexp(x, &exponent);
}

}  // namespace

void add_f32_and_f16(VectorTable& table, std::string_view names, VectorOp op) {
  for (const char* type : {"f32", "f16"}) {
    std::string spelled;
    for (const char c : names) c == '#' ? spelled += type : spelled += c;
    table.insert(spelled, op);
    for (Type& source : op.sources) source = source == Type::kF32 ? Type::kF16 : source;
    if (op.result == Type::kF32) op.result = Type::kF16;
  }
}

void add_float_ops(VectorTable& table) {
  const auto add = [&](std::string_view names, auto lambda) { table.insert(names, vector_op(lambda)); };
  const auto both = [&](std::string_view names, auto lambda) {
    add_f32_and_f16(table, names, vector_op(lambda));
  };
  const auto transcendental = [&](std::string_view names, auto lambda) {
    VectorOp op = vector_op(lambda);
    op.unit = Unit::kTranscendental;
    add_f32_and_f16(table, names, op);
  };

  both("v_add_#", [](float a, float b) { return a + b; });
  both("v_sub_#", [](float a, float b) { return a - b; });
  both("v_subrev_#", [](float a, float b) { return b - a; });
  both("v_mul_#", [](float a, float b) { return a * b; });
  add("v_mul_legacy_f32 v_mul_dx9_zero_f32",
      [](float a, float b) { return a == 0 || b == 0 ? 0.0F : a * b; });
  both("v_fma_# v_fmac_# v_fmaak_# v_fmamk_#", [](float a, float b, float c) { return std::fma(a, b, c); });
  add("v_mad_f32 v_mac_f32 v_madak_f32 v_madmk_f32",
      [](float a, float b, float c) { return multiply_add(a, b, c); });
  both("v_max_# v_max_num_#", [](float a, float b) { return max_number(a, b); });
  both("v_min_# v_min_num_#", [](float a, float b) { return min_number(a, b); });
  both("v_max3_# v_max3_num_#", [](float a, float b, float c) { return max_number(max_number(a, b), c); });
  both("v_min3_# v_min3_num_#", [](float a, float b, float c) { return min_number(min_number(a, b), c); });
  both("v_med3_# v_med3_num_#", [](float a, float b, float c) { return median(a, b, c); });
  both("v_minmax_# v_minmax_num_#",
       [](float a, float b, float c) { return max_number(min_number(a, b), c); });
  both("v_maxmin_# v_maxmin_num_#",
       [](float a, float b, float c) { return min_number(max_number(a, b), c); });
  both("v_maximum_#", [](float a, float b) { return maximum(a, b); });
  both("v_minimum_#", [](float a, float b) { return minimum(a, b); });
  both("v_maximum3_#", [](float a, float b, float c) { return maximum(maximum(a, b), c); });
  both("v_minimum3_#", [](float a, float b, float c) { return minimum(minimum(a, b), c); });
  both("v_floor_#", [](float a) { return std::floor(a); });
  both("v_ceil_#", [](float a) { return std::ceil(a); });
  both("v_trunc_#", [](float a) { return std::trunc(a); });
  both("v_rndne_#", [](float a) { return std::nearbyint(a); });
  add("v_fract_f32", [](float a) { return least(a - std::floor(a), 0x1.fffffep-1F); });
  add("v_ldexp_f32", [](float a, i32 b) { return std::ldexp(a, b); });
  add("v_ldexp_f16", [](Half a, i16 b) { return Half{std::ldexp(a.value, b)}; });
  both("v_frexp_mant_#", [](float a) { return mantissa_of(a); });
  add("v_frexp_exp_i32_f32", [](float a) { return exponent_of(a); });

  // These flush f32 subnormals in every mode, which is why the compiler scales around them.
  transcendental("v_exp_#", [](float a) { return power_of_two(a); });
  transcendental("v_log_#", [](float a) { return std::log2(flush(a)); });
  transcendental("v_rcp_# v_rcp_iflag_#", [](float a) { return flush(1 / flush(a)); });
  transcendental("v_sqrt_#", [](float a) { return std::sqrt(flush(a)); });
  transcendental("v_rsq_#", [](float a) { return static_cast<float>(1 / std::sqrt(double{flush(a)})); });
  transcendental("v_sin_#", [](float a) { return static_cast<float>(std::sin(2 * M_PI * a)); });
  transcendental("v_cos_#", [](float a) { return static_cast<float>(std::cos(2 * M_PI * a)); });

  // The compiler's division sequence ends correctly rounded. Its last step is given both operands, so that
  // step divides and the scaling before it is left out.
  add("v_div_scale_f32", [](float a, float, float) { return Carried<float>{a, false}; });
  add("v_div_fmas_f32", [](float a, float b, float c) { return std::fma(a, b, c); });
  both("v_div_fixup_#", [](float, float denominator, float numerator) { return numerator / denominator; });
  add("v_div_scale_f64", [](double a, double, double) { return Carried<double>{a, false}; });
  add("v_div_fixup_f64",
      [](double, double denominator, double numerator) { return numerator / denominator; });

  // Subnormal f32 values are always flushed here; gfx90a flushes the f16 ones too.
  add("v_dot2_f32_f16 v_dot2c_f32_f16 v_dot2acc_f32_f16",
      [](Half2 a, Half2 b, float c) { return flush(dot(a.bits, b.bits, flush(c))); });
  add("v_dot2_f32_f16+flush v_dot2c_f32_f16+flush", [](Half2 a, Half2 b, float c) {
    return flush(dot(flush_halves(a.bits), flush_halves(b.bits), flush(c)));
  });
  add("v_dot2_f32_bf16 v_dot2c_f32_bf16 v_dot2acc_f32_bf16",
      [](BFloat2 a, BFloat2 b, float c) { return flush(dot_bf16(a.bits, b.bits, flush(c))); });
  add("v_dot2_f16_f16", [](Half2 a, Half2 b, Half c) { return Half{dot(a.bits, b.bits, c.value)}; });

  add("v_add_f64", [](double a, double b) { return a + b; });
  add("v_mul_f64", [](double a, double b) { return a * b; });
  add("v_fma_f64 v_fmac_f64 v_div_fmas_f64", [](double a, double b, double c) { return std::fma(a, b, c); });
  add("v_max_f64 v_max_num_f64", [](double a, double b) { return std::fmax(a, b); });
  add("v_min_f64 v_min_num_f64", [](double a, double b) { return std::fmin(a, b); });
  add("v_floor_f64", [](double a) { return std::floor(a); });
  add("v_trunc_f64", [](double a) { return std::trunc(a); });
  add("v_rndne_f64", [](double a) { return std::nearbyint(a); });
  add("v_fract_f64", [](double a) { return least(a - std::floor(a), 0x1.fffffffffffffp-1); });
  add("v_ldexp_f64", [](double a, i32 b) { return std::ldexp(a, b); });
  add("v_frexp_mant_f64", [](double a) { return mantissa_of(a); });
  add("v_frexp_exp_i32_f64", [](double a) { return exponent_of(a); });
  add("v_rcp_f64", [](double a) { return 1 / a; });
  add("v_rsq_f64", [](double a) { return 1 / std::sqrt(a); });
}

}  // namespace fattn::sim
