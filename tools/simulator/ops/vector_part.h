#pragma once

#include <memory>

#include "ops/vector_table.h"

namespace fattn::sim {

// Which lane each lane reads its first source from.
struct Dpp {
  std::array<i8, kMaxLanes> from;  // negative: none
  u64 enabled;                     // by the row and bank masks
  bool zero_if_invalid;            // else such a lane is not written
  bool reads_inactive;
};

// Null if the instruction has no DPP modifiers.
std::shared_ptr<const Dpp> take_dpp(Binding& binding);

// One operation on all lanes. Packed, dual-issue and swapping instructions have two, and read before either
// writes.
struct Part {
  enum Rest : u8 { kZero, kSignExtend, kPreserve };  // what becomes of the bits around a narrow result

  VectorOp op;
  int arity = 0;
  std::array<Operand, 4> sources;  // constants are integers by now, in the bits of the source's type
  Operand result;
  Operand second;  // the carry mask, or EXEC where a comparison writes it too
  Rest rest = kZero;
  bool clamp = false;
  bool whole_wave = false;  // a scalar instruction: EXEC does not apply
  float scale = 1;
  std::shared_ptr<const Dpp> dpp;
};

inline bool is_wide(Type type) { return type == Type::kUint64 || type == Type::kInt64 || type == Type::kF64; }
inline bool is_narrow(Type type) { return type == Type::kInt16 || type == Type::kF16; }

std::function<void(Wave&)> executor(const Part& part);
std::function<void(Wave&)> executor(const Part& first, const Part& second);

}  // namespace fattn::sim
