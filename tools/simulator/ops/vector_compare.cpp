#include "ops/vector_table.h"

namespace fattn::sim {
namespace {

// A condition's place in its list is the set of outcomes that it accepts: less, equal, greater, unordered.
constexpr std::string_view kFloatConditions = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru";
constexpr std::string_view kIntegerConditions = "f lt eq le gt ne ge t";

template <class T>
VectorOp comparison() {
  return vector_op([](T a, T b, u32 accepted) {
    return (accepted & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
  });
}

void add_conditions(VectorTable& table, std::string_view conditions, std::string_view type, VectorOp op) {
  op.implied = 0;
  for (const std::string_view condition : split_words(conditions)) {
    add_f32_and_f16(table, fmt::format("v_cmp_{}_{}", condition, type), op);
    ++*op.implied;
  }
}

// From bit 0: signalling and quiet NaN, then -inf, -normal, -subnormal, -0, +0 and so on up to +inf.
template <int kMantissa, class T>
bool in_class(T bits, u32 classes) {
  constexpr T kSign = T{1} << (8 * sizeof(T) - 1);
  constexpr T kSmallestNormal = T{1} << kMantissa;
  constexpr T kInfinity = kSign - kSmallestNormal;
  const T magnitude = bits & ~kSign;
  if (magnitude > kInfinity) return bit(classes, bit(bits, kMantissa - 1) ? 1 : 0);
  const int rank = magnitude == kInfinity ? 3 : magnitude >= kSmallestNormal ? 2 : magnitude != 0 ? 1 : 0;
  return bit(classes, (bits & kSign) != 0 ? 5 - rank : 6 + rank);
}

}  // namespace

void add_comparisons(VectorTable& table) {
  add_conditions(table, kFloatConditions, "#", comparison<float>());
  add_conditions(table, kFloatConditions, "f64", comparison<double>());
  add_conditions(table, kIntegerConditions, "i16", comparison<i16>());
  add_conditions(table, kIntegerConditions, "u16", comparison<u16>());
  add_conditions(table, kIntegerConditions, "i32", comparison<i32>());
  add_conditions(table, kIntegerConditions, "u32", comparison<u32>());
  add_conditions(table, kIntegerConditions, "i64", comparison<i64>());
  add_conditions(table, kIntegerConditions, "u64", comparison<u64>());
  table.insert("v_cmp_class_f16", vector_op([](u16 a, u32 b) { return in_class<10>(a, b); }));
  table.insert("v_cmp_class_f32", vector_op([](float a, u32 b) { return in_class<23>(bits_of(a), b); }));
  table.insert("v_cmp_class_f64",
               vector_op([](double a, u32 b) { return in_class<52>(std::bit_cast<u64>(a), b); }));
}

}  // namespace fattn::sim
