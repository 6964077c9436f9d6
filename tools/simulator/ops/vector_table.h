#pragma once

// The vector ALU's operations are lambdas over one lane. Operand selection, modifiers, DPP, SDWA, packing,
// dual issue and EXEC are applied around them, so a new opcode is one line in vector_integer.cpp or
// vector_float.cpp.

#include <array>
#include <type_traits>
#include <utility>

#include "ops/binding.h"
#include "ops/numbers.h"

namespace fattn::sim {

// An f16 operand or result, converted on the way in and rounded on the way out.
struct Half {
  float value;
};
// Two 16-bit floats in one register.
struct Half2 {
  u32 bits;
};
struct BFloat2 {
  u32 bits;
};
// A result and its bit of the carry mask.
template <class T>
struct Carried {
  T value;
  bool carry;
};

enum class Type : u8 { kNone, kBit, kInt16, kInt32, kUint64, kInt64, kF16, kF32, kF64, kF16Pair, kBf16Pair };

// Each value is one array of lanes, or two for the halves of 64 bits.
struct LaneIo {
  const u32* sources[4][2];
  u32* result[2];
  u32* carry;
};

struct VectorOp {
  void (*apply)(const LaneIo& io, int lanes);
  Type result;
  bool carries;
  std::array<Type, 4> sources;
  std::optional<u32> implied = std::nullopt;  // the last source, where it is part of the opcode
  Unit unit = Unit::kVector;
};

namespace lane {

template <class T>
constexpr Type type_of() {
  if constexpr (std::is_same_v<T, bool>) return Type::kBit;
  if constexpr (std::is_same_v<T, Half>) return Type::kF16;
  if constexpr (std::is_same_v<T, Half2>) return Type::kF16Pair;
  if constexpr (std::is_same_v<T, BFloat2>) return Type::kBf16Pair;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::kF32 : Type::kF64;
  if constexpr (sizeof(T) == 8) return std::is_signed_v<T> ? Type::kInt64 : Type::kUint64;
  return sizeof(T) == 2 ? Type::kInt16 : Type::kInt32;
}

template <class T>
[[gnu::always_inline]] inline T load(const u32* const (&words)[2], int i) {
  if constexpr (sizeof(T) == 8) {
    return __builtin_bit_cast(T, words[0][i] | u64{words[1][i]} << 32);
  } else if constexpr (sizeof(T) == 4) {
    return __builtin_bit_cast(T, words[0][i]);
  } else {
    return static_cast<T>(words[0][i]);
  }
}

template <class T>
struct Result {
  static constexpr Type kType = type_of<T>();
  static constexpr bool kCarries = false;

  [[gnu::always_inline]] static void store(const LaneIo& io, int i, T value) {
    if constexpr (sizeof(T) == 8) {
      io.result[0][i] = __builtin_bit_cast(u64, value);
      io.result[1][i] = __builtin_bit_cast(u64, value) >> 32;
    } else if constexpr (sizeof(T) == 4) {
      io.result[0][i] = __builtin_bit_cast(u32, value);
    } else {
      io.result[0][i] = static_cast<u16>(value);
    }
  }
};

template <class T>
struct Result<Carried<T>> {
  static constexpr Type kType = type_of<T>();
  static constexpr bool kCarries = true;

  [[gnu::always_inline]] static void store(const LaneIo& io, int i, Carried<T> result) {
    Result<T>::store(io, i, result.value);
    io.carry[i] = result.carry ? 1 : 0;
  }
};

template <class F, class R, class... A, size_t... kIndex>
VectorOp describe(R (F::* /*signature*/)(A...) const, std::index_sequence<kIndex...> /*sources*/) {
  const auto apply = [](const LaneIo& shared, int lanes) __attribute__((flatten)) {
    const LaneIo io = shared;
    // The multiple of 32 spares the vectorised loop a remainder.
#pragma GCC ivdep
    for (int i = 0; i < (lanes & ~31); ++i) Result<R>::store(io, i, F{}(load<A>(io.sources[kIndex], i)...));
  };
  return {apply, Result<R>::kType, Result<R>::kCarries, {type_of<A>()...}};
}

template <class F, class R, class... A>
VectorOp describe(R (F::*signature)(A...) const) {
  return describe(signature, std::index_sequence_for<A...>{});
}

}  // namespace lane

// The lambda's parameter and return types say how operands are read and written.
template <class F>
VectorOp vector_op(F /*lambda*/) {
  return lane::describe(&F::operator());
}

using VectorTable = Table<VectorOp>;

// An integer operation that saturates under the `clamp` modifier has a second entry, named with "+clamp"; one
// that differs on gfx90a has one named with "+flush", and on gfx942 with "+fnuz".
void add_integer_ops(VectorTable& table);
void add_float_ops(VectorTable& table);
void add_conversions(VectorTable& table);
void add_comparisons(VectorTable& table);

// Adds an operation on floats for f32 and for f16, which take the place of each '#' in the names.
void add_f32_and_f16(VectorTable& table, std::string_view names, VectorOp op);

}  // namespace fattn::sim
