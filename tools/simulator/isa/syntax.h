#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "isa/instruction.h"

namespace fattn::sim {

// Flat addresses at or above these are LDS and scratch.
constexpr u64 kSharedAperture = u64{1} << 48;
constexpr u64 kPrivateAperture = u64{2} << 48;

struct Operand {
  enum Kind : u8 {
    kOff,
    kScalar,
    kVector,
    kInteger,
    kReal
  };  // `off` and `null` read as 0 and discard writes
  Kind kind = kOff;
  bool negate = false, absolute = false, sign_extend = false;
  u8 shift = 0, width = 32;  // the bits of the register meant: v1.h, op_sel or an SDWA selector
  u16 reg = 0;
  u16 count = 1;
  u64 bits = 0;  // of an integer, or of a real as a double

  bool is_register() const { return kind == kScalar || kind == kVector; }
  static Operand scalar(int reg, int count = 1) {
    return {.kind = kScalar, .reg = static_cast<u16>(reg), .count = static_cast<u16>(count)};
  }
  static Operand integer(u64 bits) { return {.kind = kInteger, .bits = bits}; }
};

// One instruction as LLVM prints it. Modifiers are taken as they are understood, so that one left over can be
// refused.
class Syntax {
 public:
  explicit Syntax(std::string_view text);

  std::string mnemonic;
  std::vector<Operand> operands;

  std::optional<std::string> take(std::string_view name);
  bool take_flag(std::string_view name) { return take(name).has_value(); }
  i64 take_integer(std::string_view name, i64 otherwise = 0);
  std::vector<int> take_list(std::string_view name);  // name:[0,1,0]
  void ignore_modifiers() { modifiers_.clear(); }
  void refuse_remaining_modifiers() const;

 private:
  std::vector<std::pair<std::string, std::string>> modifiers_;
};

// Removes the affix if it is there.
bool strip_prefix(std::string_view& text, std::string_view prefix);
bool strip_suffix(std::string_view& text, std::string_view suffix);

// Splits at the spaces and commas that no bracket encloses.
std::vector<std::string_view> split_words(std::string_view text);

std::string register_name(int reg);

}  // namespace fattn::sim
