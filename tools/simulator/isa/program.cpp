#include "isa/program.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>

#include "ops/binding.h"

namespace fattn::sim {
namespace {

using Disassembler = std::unique_ptr<void, decltype(&LLVMDisasmDispose)>;

Disassembler open_disassembler(const Target& target, int wave_size) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  return {LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", std::string(target.processor).c_str(),
                                      fmt::format("+wavefrontsize{}", wave_size).c_str(), nullptr, 0, nullptr,
                                      nullptr),
          LLVMDisasmDispose};
}

}  // namespace

Program::Program(const Target& target, int wave_size, std::span<const u8> code, u32 first_offset) {
  const Disassembler disassembler = open_disassembler(target, wave_size);
  instructions.reserve(code.size() / 6);
  for (size_t at = 0; at + 4 <= code.size(); at += instructions.back().size) {
    Instruction& instruction = instructions.emplace_back();
    char text[256];
    const size_t size = LLVMDisasmInstruction(disassembler.get(), const_cast<u8*>(&code[at]),
                                              code.size() - at, 0, text, sizeof text);
    instruction.offset = first_offset + at;
    instruction.size = std::max<size_t>(size, 4);
    std::memcpy(&instruction.first_word, &code[at], 4);
    instruction.text =
        size == 0 ? fmt::format(".long {:#x}", instruction.first_word) : text + std::strspn(text, "\t ");
    bind(instruction, target, wave_size);
    registers |= instruction.reads;
    registers |= instruction.writes;
  }
  Instruction& end = instructions.emplace_back();
  end.offset = first_offset + code.size();
  end.text = "s_code_end";
  bind(end, target, wave_size);
}

std::string Program::unsupported() const {
  std::set<std::string> seen;
  std::string lines;
  for (const Instruction& instruction : instructions) {
    if (instruction.unit == Unit::kUnsupported && seen.insert(instruction.mnemonic).second)
      lines += "\n    " + instruction.listing();
  }
  return lines;
}

const Instruction& Program::at(u64 offset) const {
  const auto found = std::ranges::lower_bound(instructions, offset, {}, &Instruction::offset);
  if (found == instructions.end() || found->offset != offset) fail("no instruction starts at {:#x}", offset);
  return *found;
}

}  // namespace fattn::sim
