#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "isa/syntax.h"
#include "isa/target.h"

namespace fattn::sim {

// Gives an instruction, of which the text is known, its behaviour and its register sets. One that is not
// modelled stays Unit::kUnsupported and faults if it is executed.
void bind(Instruction& instruction, const Target& target, int wave_size);

struct Binding : Syntax {
  Binding(std::string_view text, Instruction& out, const Target& target, int lanes)
      : Syntax(text), out(out), target(target), lanes(lanes) {}

  Instruction& out;
  const Target& target;
  int lanes;

  // These note the use of an operand and return it.
  Operand reads(const Operand& operand);
  Operand writes(const Operand& operand);
  Operand reads(size_t index) { return reads(operand(index)); }
  Operand writes(size_t index) { return writes(operand(index)); }

  const Operand& operand(size_t index) const;
  Operand lane_mask(int reg) const { return Operand::scalar(reg, lanes / 32); }
};

// Each returns whether the mnemonic is one of its own.
bool bind_control(Binding& binding);
bool bind_scalar(Binding& binding);
bool bind_scalar_load(Binding& binding);
bool bind_cross_lane(Binding& binding);
bool bind_matrix(Binding& binding);
bool bind_lds(Binding& binding);
bool bind_vector_memory(Binding& binding);
bool bind_vector(Binding& binding);

// Mnemonics and what they do. `names` lists the spellings of all generations, separated by spaces.
template <class Entry>
class Table {
 public:
  struct Line {
    std::string_view names;
    Entry entry;
  };

  Table() = default;
  Table(std::initializer_list<Line> lines) {
    for (const Line& line : lines) insert(line.names, line.entry);
  }
  [[gnu::noinline]] void insert(std::string_view names, const Entry& entry) {
    for (const std::string_view name : split_words(names)) entries_.emplace(name, entry);
  }
  const Entry* find(std::string_view name) const {
    const auto found = entries_.find(std::string(name));
    return found == entries_.end() ? nullptr : &found->second;
  }

 private:
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace fattn::sim
