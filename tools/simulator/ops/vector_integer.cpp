#include "ops/vector_table.h"

namespace fattn::sim {
namespace {

u32 u24(u32 x) { return x & 0xffffff; }
i32 i24(u32 x) { return static_cast<i32>(x << 8) >> 8; }

template <class T>
T median(T a, T b, T c) {
  return greatest(least(a, b), least(greatest(a, b), c));
}

Carried<u32> add_carry(u32 a, u32 b, u32 carry) {
  return {a + b + carry, ((a + b < a) | (a + b + carry < carry)) != 0};
}
Carried<u32> subtract_borrow(u32 a, u32 b, u32 borrow) {
  return {a - b - borrow, ((a < b) | (a - b < borrow)) != 0};
}

// Selectors 0 to 7 pick a byte of a:b, 8 to 11 spread the sign of a half, 12 gives 0 and the rest 0xff.
void permute_bytes(const LaneIo& io, int lanes) {
  using Bytes = u8 __attribute__((vector_size(32)));
  const auto shuffle = [](Bytes from, Bytes by) {
    return Bytes(_mm256_shuffle_epi8(__m256i(from), __m256i(by)));
  };
  const auto own_word =
      Bytes(_mm256_setr_epi32(0, 0x04040404, 0x08080808, 0x0c0c0c0c, 0, 0x04040404, 0x08080808, 0x0c0c0c0c));
  for (int i = 0; i < lanes; i += 8) {
    const auto source = [&](int index) { return *reinterpret_cast<const Bytes*>(io.sources[index][0] + i); };
    const Bytes selector = source(2);
    const Bytes place = selector < 8 ? selector : selector + selector + 1;
    const Bytes within = own_word + (place & 3);
    const Bytes byte = (place & 4) != 0 ? shuffle(source(0), within) : shuffle(source(1), within);
    const auto constant = Bytes(selector < 12 ? byte > 127 : selector > 12);
    *reinterpret_cast<Bytes*>(io.result[0] + i) = selector < 8 ? byte : constant;
  }
}

u32 funnel(u32 high, u32 low, u32 shift) { return high << 1 << (31 - shift) | low >> shift; }

i32 signed_field(i32 value, u32 offset, u32 width) {
  const u32 spare = (32 - width) & 31;
  return width == 0 ? 0 : static_cast<i32>(static_cast<u32>(value >> offset) << spare) >> spare;
}

u32 truth_table(u32 a, u32 b, u32 c, u32 table) {
  const auto pick = [](u32 when, u32 set, u32 clear) { return (when & set) | (~when & clear); };
  const auto by_c = [&](int row) { return pick(c, -(table >> (row + 1) & 1), -(table >> row & 1)); };
  return pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)));
}

i32 clamp_i32(i64 x) { return static_cast<i32>(median<i64>(x, INT32_MIN, INT32_MAX)); }

}  // namespace

void add_integer_ops(VectorTable& table) {
  const auto add = [&](std::string_view names, auto lambda) { table.insert(names, vector_op(lambda)); };
  add("v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32 v_swap_b32",
      [](u32 a) { return a; });
  add("v_mov_b16 v_swap_b16", [](u16 a) { return a; });
  add("v_mov_b64", [](u64 a) { return a; });
  add("v_cndmask_b32", [](u32 a, u32 b, bool c) { return c ? b : a; });
  add("v_cndmask_b16", [](u16 a, u16 b, bool c) { return c ? b : a; });

  add("v_add_u32 v_add_nc_u32 v_add_i32 v_add_nc_i32", [](u32 a, u32 b) { return a + b; });
  add("v_sub_u32 v_sub_nc_u32 v_sub_i32 v_sub_nc_i32", [](u32 a, u32 b) { return a - b; });
  add("v_subrev_u32 v_subrev_nc_u32", [](u32 a, u32 b) { return b - a; });
  add("v_add_u32+clamp v_add_nc_u32+clamp", [](u32 a, u32 b) { return a + least(b, ~a); });
  add("v_sub_u32+clamp v_sub_nc_u32+clamp", [](u32 a, u32 b) { return a - least(a, b); });
  add("v_subrev_u32+clamp v_subrev_nc_u32+clamp", [](u32 a, u32 b) { return b - least(a, b); });
  add("v_add_i32+clamp v_add_nc_i32+clamp", [](i32 a, i32 b) { return clamp_i32(i64{a} + b); });
  add("v_sub_i32+clamp v_sub_nc_i32+clamp", [](i32 a, i32 b) { return clamp_i32(i64{a} - b); });
  add("v_add_co_u32", [](u32 a, u32 b) { return add_carry(a, b, 0); });
  add("v_sub_co_u32", [](u32 a, u32 b) { return subtract_borrow(a, b, 0); });
  add("v_subrev_co_u32", [](u32 a, u32 b) { return subtract_borrow(b, a, 0); });
  add("v_addc_co_u32 v_add_co_ci_u32", [](u32 a, u32 b, bool c) { return add_carry(a, b, c ? 1 : 0); });
  add("v_subb_co_u32 v_sub_co_ci_u32", [](u32 a, u32 b, bool c) { return subtract_borrow(a, b, c ? 1 : 0); });
  add("v_subbrev_co_u32 v_subrev_co_ci_u32",
      [](u32 a, u32 b, bool c) { return subtract_borrow(b, a, c ? 1 : 0); });
  add("v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
  add("v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
  add("v_sad_u32", [](u32 a, u32 b, u32 c) { return greatest(a, b) - least(a, b) + c; });
  add("v_lshl_add_u32", [](u32 a, u32 b, u32 c) { return (a << (b & 31)) + c; });
  add("v_add_lshl_u32", [](u32 a, u32 b, u32 c) { return (a + b) << (c & 31); });
  add("v_lshl_add_u64", [](u64 a, u32 b, u64 c) { return (a << (b & 7)) + c; });

  add("v_mul_lo_u32", [](u32 a, u32 b) { return a * b; });
  add("v_mul_hi_u32", [](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; });
  add("v_mul_hi_i32", [](i32 a, i32 b) -> u32 { return i64{a} * b >> 32; });
  add("v_mul_u32_u24", [](u32 a, u32 b) { return u24(a) * u24(b); });
  add("v_mul_i32_i24", [](u32 a, u32 b) { return static_cast<u32>(i24(a)) * i24(b); });
  add("v_mul_hi_u32_u24", [](u32 a, u32 b) -> u32 { return u64{u24(a)} * u24(b) >> 32; });
  add("v_mul_hi_i32_i24", [](u32 a, u32 b) -> u32 { return i64{i24(a)} * i24(b) >> 32; });
  add("v_mad_u32_u24", [](u32 a, u32 b, u32 c) { return u24(a) * u24(b) + c; });
  add("v_mad_i32_i24", [](u32 a, u32 b, u32 c) { return static_cast<u32>(i24(a)) * i24(b) + c; });
  add("v_mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32{a} * b + c; });
  add("v_mad_i32_i16", [](i16 a, i16 b, u32 c) { return a * b + c; });
  add("v_mad_u64_u32 v_mad_co_u64_u32",
      [](u32 a, u32 b, u64 c) { return Carried<u64>{u64{a} * b + c, u64{a} * b + c < c}; });
  add("v_mad_i64_i32 v_mad_co_i64_i32", [](i32 a, i32 b, i64 c) {
    return Carried<u64>{i64{a} * b + static_cast<u64>(c), static_cast<__int128_t>(i64{a} * b) + c < 0};
  });

  add("v_min_u32", [](u32 a, u32 b) { return least(a, b); });
  add("v_min_i32", [](i32 a, i32 b) { return least(a, b); });
  add("v_max_u32", [](u32 a, u32 b) { return greatest(a, b); });
  add("v_max_i32", [](i32 a, i32 b) { return greatest(a, b); });
  add("v_min3_u32", [](u32 a, u32 b, u32 c) { return least(least(a, b), c); });
  add("v_min3_i32", [](i32 a, i32 b, i32 c) { return least(least(a, b), c); });
  add("v_max3_u32", [](u32 a, u32 b, u32 c) { return greatest(greatest(a, b), c); });
  add("v_max3_i32", [](i32 a, i32 b, i32 c) { return greatest(greatest(a, b), c); });
  add("v_med3_u32", [](u32 a, u32 b, u32 c) { return median(a, b, c); });
  add("v_med3_i32", [](i32 a, i32 b, i32 c) { return median(a, b, c); });
  add("v_minmax_u32", [](u32 a, u32 b, u32 c) { return greatest(least(a, b), c); });
  add("v_minmax_i32", [](i32 a, i32 b, i32 c) { return greatest(least(a, b), c); });
  add("v_maxmin_u32", [](u32 a, u32 b, u32 c) { return least(greatest(a, b), c); });
  add("v_maxmin_i32", [](i32 a, i32 b, i32 c) { return least(greatest(a, b), c); });

  add("v_not_b32", [](u32 a) { return ~a; });
  add("v_and_b32", [](u32 a, u32 b) { return a & b; });
  add("v_or_b32", [](u32 a, u32 b) { return a | b; });
  add("v_xor_b32", [](u32 a, u32 b) { return a ^ b; });
  add("v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
  add("v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
  add("v_xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; });
  add("v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
  add("v_lshl_or_b32", [](u32 a, u32 b, u32 c) { return a << (b & 31) | c; });
  add("v_bitop3_b32", [](u32 a, u32 b, u32 c, u32 t) { return truth_table(a, b, c, t); });
  add("v_bitop3_b16", [](u16 a, u16 b, u16 c, u32 t) -> u16 { return truth_table(a, b, c, t); });
  add("v_lshlrev_b32", [](u32 a, u32 b) { return b << (a & 31); });
  add("v_lshrrev_b32", [](u32 a, u32 b) { return b >> (a & 31); });
  add("v_ashrrev_i32", [](u32 a, i32 b) { return b >> (a & 31); });
  add("v_lshlrev_b64", [](u32 a, u64 b) { return b << (a & 63); });
  add("v_lshrrev_b64", [](u32 a, u64 b) { return b >> (a & 63); });
  add("v_ashrrev_i64", [](u32 a, i64 b) { return b >> (a & 63); });
  add("v_bfe_u32", [](u32 a, u32 b, u32 c) { return a >> (b & 31) & ((1U << (c & 31)) - 1); });
  add("v_bfe_i32", [](i32 a, u32 b, u32 c) { return signed_field(a, b & 31, c & 31); });
  add("v_bfi_b32", [](u32 a, u32 b, u32 c) { return (a & b) | (~a & c); });
  add("v_bfm_b32", [](u32 a, u32 b) { return ((1U << (a & 31)) - 1) << (b & 31); });
  add("v_alignbit_b32", [](u32 a, u32 b, u32 c) { return funnel(a, b, c & 31); });
  add("v_alignbyte_b32", [](u32 a, u32 b, u32 c) { return funnel(a, b, 8 * (c & 3)); });
  table.insert("v_perm_b32",
               {permute_bytes, Type::kInt32, false, {Type::kInt32, Type::kInt32, Type::kInt32}});
  add("v_bfrev_b32", [](u32 a) { return reverse_bits(a); });
  add("v_bcnt_u32_b32", [](u32 a, u32 b) { return std::popcount(a) + b; });
  add("v_ffbh_u32 v_clz_i32_u32", [](u32 a) { return leading_zeros(a); });
  add("v_ffbl_b32 v_ctz_i32_b32", [](u32 a) { return trailing_zeros(a); });
  add("v_ffbh_i32 v_cls_i32", [](i32 a) { return leading_zeros<u32>(a < 0 ? ~a : a); });

  add("v_add_u16 v_add_nc_u16 v_add_i16 v_add_nc_i16", [](u16 a, u16 b) -> u16 { return a + b; });
  add("v_sub_u16 v_sub_nc_u16 v_sub_i16 v_sub_nc_i16", [](u16 a, u16 b) -> u16 { return a - b; });
  add("v_subrev_u16", [](u16 a, u16 b) -> u16 { return b - a; });
  add("v_add_u16+clamp v_add_nc_u16+clamp", [](u16 a, u16 b) -> u16 { return least(a + b, 0xffff); });
  add("v_sub_u16+clamp v_sub_nc_u16+clamp", [](u16 a, u16 b) -> u16 { return greatest(a - b, 0); });
  add("v_mul_lo_u16", [](u16 a, u16 b) -> u16 { return u32{a} * b; });
  add("v_mad_u16 v_mad_i16 v_mad_legacy_u16", [](u16 a, u16 b, u16 c) -> u16 { return u32{a} * b + c; });
  add("v_min_u16", [](u16 a, u16 b) { return least(a, b); });
  add("v_min_i16", [](i16 a, i16 b) { return least(a, b); });
  add("v_max_u16", [](u16 a, u16 b) { return greatest(a, b); });
  add("v_max_i16", [](i16 a, i16 b) { return greatest(a, b); });
  add("v_med3_i16", [](i16 a, i16 b, i16 c) { return median(a, b, c); });
  add("v_med3_u16", [](u16 a, u16 b, u16 c) { return median(a, b, c); });
  add("v_not_b16", [](u16 a) -> u16 { return ~a; });
  add("v_and_b16", [](u16 a, u16 b) -> u16 { return a & b; });
  add("v_or_b16", [](u16 a, u16 b) -> u16 { return a | b; });
  add("v_xor_b16", [](u16 a, u16 b) -> u16 { return a ^ b; });
  add("v_lshlrev_b16", [](u16 a, u16 b) -> u16 { return b << (a & 15); });
  add("v_lshrrev_b16", [](u16 a, u16 b) -> u16 { return b >> (a & 15); });
  add("v_ashrrev_i16", [](u16 a, i16 b) -> u16 { return b >> (a & 15); });
  add("v_cvt_u32_u16", [](u16 a) -> u32 { return a; });
  add("v_cvt_i32_i16", [](i16 a) -> i32 { return a; });
  add("v_cvt_pk_u16_u32", [](u32 a, u32 b) { return least(a, 0xffffU) | least(b, 0xffffU) << 16; });
}

}  // namespace fattn::sim
