#include <cmath>

#include "ops/vector_table.h"

namespace fattn::sim {
namespace {

Float8 float8(u32 format) { return {.e5m2 = (format & 1) != 0, .fnuz = (format & 2) != 0}; }

// The format is the operation's implied last source. '#' stands for fp8 or bf8.
void add_float8(VectorTable& table, std::string_view name, VectorOp op) {
  for (u32 format = 0; format < 4; ++format) {
    std::string spelled(name);
    spelled.replace(spelled.find('#'), 1, float8(format).e5m2 ? "bf8" : "fp8");
    op.implied = format;
    table.insert(float8(format).fnuz ? spelled + "+fnuz" : spelled, op);
  }
}

u64 pair_of(float low, float high) { return bits_of(low) | u64{bits_of(high)} << 32; }

// gfx950's scaled conversions use only the exponent of their scale.
float scaled(float value, float scale) {
  return std::ldexp(value, static_cast<int>(bits_of(scale) >> 23 & 0xff) - 127);
}

}  // namespace

void add_conversions(VectorTable& table) {
  const auto add = [&](std::string_view names, auto lambda) { table.insert(names, vector_op(lambda)); };
  const auto add8 = [&](std::string_view name, auto lambda) { add_float8(table, name, vector_op(lambda)); };

  add("v_cvt_f32_i32", [](i32 a) { return static_cast<float>(a); });
  add("v_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); });
  add("v_cvt_i32_f32", [](float a) { return saturate_i32(a); });
  add("v_cvt_u32_f32", [](float a) { return saturate_u32(a); });
  add("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", [](float a) { return saturate_i32(std::floor(a)); });
  add("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32", [](float a) { return saturate_i32(std::floor(a + 0.5)); });
  add("v_cvt_f32_ubyte0", [](u32 a) { return static_cast<float>(a & 0xff); });
  add("v_cvt_f32_ubyte1", [](u32 a) { return static_cast<float>(a >> 8 & 0xff); });
  add("v_cvt_f32_ubyte2", [](u32 a) { return static_cast<float>(a >> 16 & 0xff); });
  add("v_cvt_f32_ubyte3", [](u32 a) { return static_cast<float>(a >> 24); });

  add("v_cvt_f32_f16", [](Half a) { return a.value; });
  add("v_cvt_f16_f32", [](float a) { return Half{a}; });
  add("v_cvt_f16_u16", [](u16 a) { return Half{static_cast<float>(a)}; });
  add("v_cvt_f16_i16", [](i16 a) { return Half{static_cast<float>(a)}; });
  add("v_cvt_u16_f16", [](Half a) -> u16 { return least(saturate_u32(a.value), 0xffffU); });
  add("v_cvt_i16_f16", [](Half a) -> u16 { return greatest(least(saturate_i32(a.value), 32767), -32768); });
  add("v_pack_b32_f16", [](Half a, Half b) { return to_f16(a.value) | to_f16(b.value) << 16; });
  add("v_cvt_pk_f16_f32", [](float a, float b) { return to_f16(a) | to_f16(b) << 16; });
  add("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32",
      [](float a, float b) { return to_f16_toward_zero(a) | to_f16_toward_zero(b) << 16; });
  add("v_cvt_f32_bf16", [](u16 a) { return from_bf16(a); });
  add("v_cvt_pk_bf16_f32", [](float a, float b) { return to_bf16(a) | to_bf16(b) << 16; });

  add("v_cvt_f64_f32", [](float a) { return double{a}; });
  add("v_cvt_f32_f64", [](double a) { return static_cast<float>(a); });
  add("v_cvt_f64_i32", [](i32 a) { return static_cast<double>(a); });
  add("v_cvt_f64_u32", [](u32 a) { return static_cast<double>(a); });
  add("v_cvt_i32_f64", [](double a) { return saturate_i32(a); });
  add("v_cvt_u32_f64", [](double a) { return saturate_u32(a); });

  add8("v_cvt_f32_#", [](u32 a, u32 f) { return float8(f).decode(a); });
  add8("v_cvt_pk_f32_#", [](u16 a, u32 f) { return pair_of(float8(f).decode(a), float8(f).decode(a >> 8)); });
  add8("v_cvt_pk_#_f32",
       [](float a, float b, u32 f) -> u16 { return float8(f).encode(a) | float8(f).encode(b) << 8; });
  add8("v_cvt_scalef32_pk_f32_#", [](u16 a, float s, u32 f) {
    return pair_of(scaled(float8(f).decode(a), s), scaled(float8(f).decode(a >> 8), s));
  });
  add8("v_cvt_scalef32_pk_f16_#", [](u16 a, float s, u32 f) {
    return to_f16(scaled(float8(f).decode(a), s)) | to_f16(scaled(float8(f).decode(a >> 8), s)) << 16;
  });
  add8("v_cvt_scalef32_pk_bf16_#", [](u16 a, float s, u32 f) {
    return to_bf16(scaled(float8(f).decode(a), s)) | to_bf16(scaled(float8(f).decode(a >> 8), s)) << 16;
  });
}

}  // namespace fattn::sim
