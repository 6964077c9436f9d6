#pragma once

#include <span>
#include <vector>

#include "isa/instruction.h"
#include "isa/target.h"

namespace fattn::sim {

// A code object's text section, decoded with LLVM's disassembler and ready to execute.
struct Program {
  Program(const Target& target, int wave_size, std::span<const u8> code, u32 first_offset);

  const Instruction& at(u64 offset) const;
  // One indented line for each mnemonic that is not modelled, each after a line break.
  std::string unsupported() const;

  std::vector<Instruction> instructions;  // ends with one that faults, so that no wave runs off the end
  RegisterSet registers;                  // all that any instruction names
};

}  // namespace fattn::sim
