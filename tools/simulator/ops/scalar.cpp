// The integer scalar ALU. Its float instructions are the vector ones with a scalar destination.

#include <bit>
#include <type_traits>

#include "machine/wave.h"
#include "ops/binding.h"
#include "ops/numbers.h"

namespace fattn::sim {
namespace {

// What an operation may use besides its two sources.
struct State {
  u64 old;  // of the destination
  u32& scc;
};

enum Form : u8 {
  kKeepsScc = 0,
  kNonZero = 1,  // SCC tells whether the result is non-zero
  kSetsScc = 2,
  kUsesScc = 4,
  kUsesOld = 8,
  kNoResult = 16,
};

struct ScalarOp {
  u64 (*apply)(u64 a, u64 b, State state);
  int form;
};

template <class F, class R, class... A>
u64 adapt(R (F::* /*signature*/)(A...) const, u64 a, u64 b, State state) {
  const F f;
  const auto widen = [](R result) {
    return sizeof(R) == 8 ? static_cast<u64>(result) : static_cast<u32>(result);
  };
  if constexpr (sizeof...(A) == 1) {
    return widen(f(a));
  } else if constexpr (sizeof...(A) == 2) {
    return widen(f(a, b));
  } else {
    return widen(f(a, b, state));
  }
}

// The lambda takes (a), (a, b) or (a, b, State), in the types that it wants.
template <class F>
ScalarOp op(int form, F /*lambda*/) {
  return {[](u64 a, u64 b, State state) { return adapt<F>(&F::operator(), a, b, state); }, form};
}

u32 with_carry(u64 wide, State state) {
  state.scc = wide >> 32 != 0 ? 1 : 0;
  return wide;
}

i32 with_overflow(i64 wide, State state) {
  state.scc = wide != static_cast<i32>(wide) ? 1 : 0;
  return static_cast<i32>(wide);
}

template <class T>
T choose(bool first, T a, T b, State state) {
  state.scc = first ? 1 : 0;
  return first ? a : b;
}

template <class T>
T extract(T value, u32 field) {
  constexpr u32 kBits = 8 * sizeof(T);
  const u32 width = least(field >> 16 & 127, kBits);
  if (width == 0) return 0;
  const auto shifted = static_cast<std::make_unsigned_t<T>>(value >> (field % kBits));
  return static_cast<T>(shifted << (kBits - width)) >> (kBits - width);
}

constexpr int kCarries = kSetsScc | kUsesScc;
constexpr int kTest = kNonZero | kNoResult;

// Bitwise operations serve both widths: a result is cut to its destination before SCC looks at it.
const Table<ScalarOp> kOps{
    {"s_mov_b32 s_mov_b64 s_movk_i32", op(kKeepsScc, [](u64 a) { return a; })},
    {"s_cmov_b32 s_cmov_b64 s_cmovk_i32",
     op(kUsesScc | kUsesOld, [](u64 a, u64, State s) { return s.scc ? a : s.old; })},
    {"s_cselect_b32 s_cselect_b64", op(kUsesScc, [](u64 a, u64 b, State s) { return s.scc ? a : b; })},
    {"s_add_u32 s_add_co_u32", op(kSetsScc, [](u32 a, u32 b, State s) { return with_carry(u64{a} + b, s); })},
    {"s_sub_u32 s_sub_co_u32", op(kSetsScc, [](u32 a, u32 b, State s) { return with_carry(u64{a} - b, s); })},
    {"s_addc_u32 s_add_co_ci_u32",
     op(kCarries, [](u32 a, u32 b, State s) { return with_carry(u64{a} + b + s.scc, s); })},
    {"s_subb_u32 s_sub_co_ci_u32",
     op(kCarries, [](u32 a, u32 b, State s) { return with_carry(u64{a} - b - s.scc, s); })},
    {"s_add_i32 s_add_co_i32",
     op(kSetsScc, [](i32 a, i32 b, State s) { return with_overflow(i64{a} + b, s); })},
    {"s_sub_i32 s_sub_co_i32",
     op(kSetsScc, [](i32 a, i32 b, State s) { return with_overflow(i64{a} - b, s); })},
    {"s_addk_i32 s_addk_co_i32",
     op(kSetsScc | kUsesOld,
        [](i32 a, u64, State s) { return with_overflow(i64{a} + static_cast<i32>(s.old), s); })},
    {"s_mulk_i32", op(kUsesOld, [](u64 a, u64, State s) { return a * s.old; })},
    {"s_add_nc_u64", op(kKeepsScc, [](u64 a, u64 b) { return a + b; })},
    {"s_sub_nc_u64", op(kKeepsScc, [](u64 a, u64 b) { return a - b; })},
    {"s_mul_i32 s_mul_u64", op(kKeepsScc, [](u64 a, u64 b) { return a * b; })},
    {"s_mul_hi_u32", op(kKeepsScc, [](u32 a, u32 b) { return u64{a} * b >> 32; })},
    {"s_mul_hi_i32", op(kKeepsScc, [](i32 a, i32 b) { return i64{a} * b >> 32; })},
    {"s_lshl1_add_u32", op(kSetsScc, [](u32 a, u32 b, State s) { return with_carry((u64{a} << 1) + b, s); })},
    {"s_lshl2_add_u32", op(kSetsScc, [](u32 a, u32 b, State s) { return with_carry((u64{a} << 2) + b, s); })},
    {"s_lshl3_add_u32", op(kSetsScc, [](u32 a, u32 b, State s) { return with_carry((u64{a} << 3) + b, s); })},
    {"s_lshl4_add_u32", op(kSetsScc, [](u32 a, u32 b, State s) { return with_carry((u64{a} << 4) + b, s); })},
    {"s_min_i32", op(kSetsScc, [](i32 a, i32 b, State s) { return choose(a < b, a, b, s); })},
    {"s_min_u32", op(kSetsScc, [](u32 a, u32 b, State s) { return choose(a < b, a, b, s); })},
    {"s_max_i32", op(kSetsScc, [](i32 a, i32 b, State s) { return choose(a > b, a, b, s); })},
    {"s_max_u32", op(kSetsScc, [](u32 a, u32 b, State s) { return choose(a > b, a, b, s); })},
    {"s_abs_i32", op(kNonZero, [](i32 a) { return a < 0 ? -i64{a} : a; })},
    {"s_absdiff_i32", op(kNonZero, [](u32 a, u32 b) { return static_cast<i32>(a - b) < 0 ? b - a : a - b; })},
    {"s_not_b32 s_not_b64", op(kNonZero, [](u64 a) { return ~a; })},
    {"s_and_b32 s_and_b64", op(kNonZero, [](u64 a, u64 b) { return a & b; })},
    {"s_or_b32 s_or_b64", op(kNonZero, [](u64 a, u64 b) { return a | b; })},
    {"s_xor_b32 s_xor_b64", op(kNonZero, [](u64 a, u64 b) { return a ^ b; })},
    {"s_nand_b32 s_nand_b64", op(kNonZero, [](u64 a, u64 b) { return ~(a & b); })},
    {"s_nor_b32 s_nor_b64", op(kNonZero, [](u64 a, u64 b) { return ~(a | b); })},
    {"s_xnor_b32 s_xnor_b64", op(kNonZero, [](u64 a, u64 b) { return ~(a ^ b); })},
    {"s_andn2_b32 s_andn2_b64 s_and_not1_b32 s_and_not1_b64",
     op(kNonZero, [](u64 a, u64 b) { return a & ~b; })},
    {"s_orn2_b32 s_orn2_b64 s_or_not1_b32 s_or_not1_b64", op(kNonZero, [](u64 a, u64 b) { return a | ~b; })},
    {"s_andn1_b32 s_andn1_b64 s_and_not0_b32 s_and_not0_b64",
     op(kNonZero, [](u64 a, u64 b) { return ~a & b; })},
    {"s_orn1_b32 s_orn1_b64 s_or_not0_b32 s_or_not0_b64", op(kNonZero, [](u64 a, u64 b) { return ~a | b; })},
    {"s_lshl_b32", op(kNonZero, [](u32 a, u32 b) { return a << (b & 31); })},
    {"s_lshl_b64", op(kNonZero, [](u64 a, u32 b) { return a << (b & 63); })},
    {"s_lshr_b32", op(kNonZero, [](u32 a, u32 b) { return a >> (b & 31); })},
    {"s_lshr_b64", op(kNonZero, [](u64 a, u32 b) { return a >> (b & 63); })},
    {"s_ashr_i32", op(kNonZero, [](i32 a, u32 b) { return a >> (b & 31); })},
    {"s_ashr_i64", op(kNonZero, [](i64 a, u32 b) { return a >> (b & 63); })},
    {"s_bfe_u32", op(kNonZero, [](u32 a, u32 b) { return extract(a, b); })},
    {"s_bfe_i32", op(kNonZero, [](i32 a, u32 b) { return extract(a, b); })},
    {"s_bfe_u64", op(kNonZero, [](u64 a, u32 b) { return extract(a, b); })},
    {"s_bfe_i64", op(kNonZero, [](i64 a, u32 b) { return extract(a, b); })},
    {"s_bfm_b32", op(kKeepsScc, [](u32 a, u32 b) { return low_bits(a & 31) << (b & 31); })},
    {"s_bfm_b64", op(kKeepsScc, [](u32 a, u32 b) { return low_bits(a & 63) << (b & 63); })},
    {"s_brev_b32", op(kKeepsScc, [](u32 a) { return reverse_bits(a); })},
    {"s_brev_b64", op(kKeepsScc, [](u64 a) { return u64{reverse_bits(a)} << 32 | reverse_bits(a >> 32); })},
    {"s_bcnt1_i32_b32", op(kNonZero, [](u32 a) { return std::popcount(a); })},
    {"s_bcnt1_i32_b64", op(kNonZero, [](u64 a) { return std::popcount(a); })},
    {"s_bcnt0_i32_b32", op(kNonZero, [](u32 a) { return std::popcount(~a); })},
    {"s_bcnt0_i32_b64", op(kNonZero, [](u64 a) { return std::popcount(~a); })},
    {"s_ff1_i32_b32 s_ctz_i32_b32", op(kKeepsScc, [](u32 a) { return trailing_zeros(a); })},
    {"s_ff1_i32_b64 s_ctz_i32_b64", op(kKeepsScc, [](u64 a) { return trailing_zeros(a); })},
    {"s_flbit_i32_b32 s_clz_i32_u32", op(kKeepsScc, [](u32 a) { return leading_zeros(a); })},
    {"s_flbit_i32_b64 s_clz_i32_u64", op(kKeepsScc, [](u64 a) { return leading_zeros(a); })},
    {"s_flbit_i32 s_cls_i32", op(kKeepsScc, [](i32 a) { return leading_zeros<u32>(a < 0 ? ~a : a); })},
    {"s_sext_i32_i8", op(kKeepsScc, [](i8 a) { return i32{a}; })},
    {"s_sext_i32_i16", op(kKeepsScc, [](i16 a) { return i32{a}; })},
    {"s_bitset0_b32", op(kUsesOld, [](u32 a, u64, State s) { return s.old & ~(u64{1} << (a & 31)); })},
    {"s_bitset1_b32", op(kUsesOld, [](u32 a, u64, State s) { return s.old | u64{1} << (a & 31); })},
    {"s_bitset0_b64", op(kUsesOld, [](u32 a, u64, State s) { return s.old & ~(u64{1} << (a & 63)); })},
    {"s_bitset1_b64", op(kUsesOld, [](u32 a, u64, State s) { return s.old | u64{1} << (a & 63); })},
    {"s_pack_ll_b32_b16", op(kKeepsScc, [](u32 a, u32 b) { return (a & 0xffff) | b << 16; })},
    {"s_pack_lh_b32_b16", op(kKeepsScc, [](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); })},
    {"s_pack_hl_b32_b16", op(kKeepsScc, [](u32 a, u32 b) { return a >> 16 | b << 16; })},
    {"s_pack_hh_b32_b16", op(kKeepsScc, [](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); })},
    {"s_bitcmp0_b32", op(kTest, [](u32 a, u32 b) { return !bit(a, b & 31); })},
    {"s_bitcmp1_b32", op(kTest, [](u32 a, u32 b) { return bit(a, b & 31); })},
    {"s_bitcmp0_b64", op(kTest, [](u64 a, u32 b) { return !bit(a, b & 63); })},
    {"s_bitcmp1_b64", op(kTest, [](u64 a, u32 b) { return bit(a, b & 63); })},
    {"s_cmp_eq_i32 s_cmp_eq_u32 s_cmpk_eq_i32 s_cmpk_eq_u32", op(kTest, [](u32 a, u32 b) { return a == b; })},
    {"s_cmp_lg_i32 s_cmp_lg_u32 s_cmpk_lg_i32 s_cmpk_lg_u32", op(kTest, [](u32 a, u32 b) { return a != b; })},
    {"s_cmp_lt_i32 s_cmpk_lt_i32", op(kTest, [](i32 a, i32 b) { return a < b; })},
    {"s_cmp_le_i32 s_cmpk_le_i32", op(kTest, [](i32 a, i32 b) { return a <= b; })},
    {"s_cmp_gt_i32 s_cmpk_gt_i32", op(kTest, [](i32 a, i32 b) { return a > b; })},
    {"s_cmp_ge_i32 s_cmpk_ge_i32", op(kTest, [](i32 a, i32 b) { return a >= b; })},
    {"s_cmp_lt_u32 s_cmpk_lt_u32", op(kTest, [](u32 a, u32 b) { return a < b; })},
    {"s_cmp_le_u32 s_cmpk_le_u32", op(kTest, [](u32 a, u32 b) { return a <= b; })},
    {"s_cmp_gt_u32 s_cmpk_gt_u32", op(kTest, [](u32 a, u32 b) { return a > b; })},
    {"s_cmp_ge_u32 s_cmpk_ge_u32", op(kTest, [](u32 a, u32 b) { return a >= b; })},
    {"s_cmp_eq_u64", op(kTest, [](u64 a, u64 b) { return a == b; })},
    {"s_cmp_lg_u64", op(kTest, [](u64 a, u64 b) { return a != b; })},
};

Operand bind_source(Binding& binding, size_t index) {
  if (index >= binding.operands.size()) return {};
  Operand source = binding.reads(index);
  const std::string& name = binding.mnemonic;
  if (source.kind == Operand::kReal && !name.ends_with("64")) {
    source.bits = bits_of(static_cast<float>(std::bit_cast<double>(source.bits)));
  }
  // The "k" forms hold 16 bits, and a 64-bit signed operand's literal 32.
  if (name.find("k_") != std::string::npos && name.ends_with("_i32"))
    source.bits = static_cast<i16>(source.bits);
  if (name.ends_with("_i64") && source.kind == Operand::kInteger) source.bits = static_cast<i32>(source.bits);
  return source;
}

// s_OP_saveexec is s_OP with EXEC as its second source and its destination, after saving EXEC.
bool bind_save_exec(Binding& binding) {
  std::string name = binding.mnemonic;
  const size_t at = name.find("_saveexec");
  const ScalarOp* op = at == std::string::npos ? nullptr : kOps.find(name.erase(at, 9));
  if (op == nullptr) return false;
  const Operand saved = binding.writes(0);
  const Operand source = binding.reads(1);
  const Operand exec = binding.writes(binding.reads(Operand::scalar(kExec, saved.count)));
  binding.writes(Operand::scalar(kScc));
  binding.out.unit = Unit::kScalar;
  binding.out.execute = [=, apply = op->apply](Wave& wave) {
    const u64 old = wave.read(exec);
    wave.write(exec, apply(wave.read(source), old, {0, wave.s[kScc]}));
    wave.write(saved, old);
    wave.s[kScc] = wave.read(exec) != 0 ? 1 : 0;
  };
  return true;
}

}  // namespace

bool bind_scalar(Binding& binding) {
  const ScalarOp* op = kOps.find(binding.mnemonic);
  if (op == nullptr) return bind_save_exec(binding);
  const size_t first = (op->form & kNoResult) != 0 ? 0 : 1;
  const Operand to = first == 1 ? binding.writes(0) : Operand{};
  const Operand a = bind_source(binding, first);
  const Operand b = bind_source(binding, first + 1);
  if ((op->form & kUsesOld) != 0) binding.reads(to);
  if ((op->form & kUsesScc) != 0) binding.reads(Operand::scalar(kScc));
  if ((op->form & (kNonZero | kSetsScc)) != 0) binding.writes(Operand::scalar(kScc));
  const u64 kept = binding.mnemonic.ends_with("64") ? ~u64{0} : ~0U;
  binding.out.unit = Unit::kScalar;
  binding.out.execute = [=, op = *op](Wave& wave) {
    const u64 result = op.apply(wave.read(a), wave.read(b), {wave.read(to), wave.s[kScc]}) & kept;
    wave.write(to, result);
    if ((op.form & kNonZero) != 0) wave.s[kScc] = result != 0 ? 1 : 0;
  };
  return true;
}

}  // namespace fattn::sim
