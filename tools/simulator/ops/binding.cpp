#include "ops/binding.h"

namespace fattn::sim {

const Operand& Binding::operand(size_t index) const {
  if (index >= operands.size()) fail("operand {} is missing or not modelled", index);
  const Operand& found = operands[index];
  if (found.reg + found.count > kRegisters) fail("operand {} lies past the last register", index);
  return found;
}

Operand Binding::reads(const Operand& operand) {
  if (operand.is_register()) out.reads.add(operand.reg, operand.count);
  return operand;
}

Operand Binding::writes(const Operand& operand) {
  if (operand.is_register()) out.writes.add(operand.reg, operand.count);
  return operand;
}

void bind(Instruction& instruction, const Target& target, int wave_size) {
  std::string problem = "unknown instruction";
  try {
    // The second half of a dual-issue pair is read by bind_vector.
    const std::string_view text = instruction.text;
    Binding binding(text.substr(0, std::min(text.find("::"), text.find(';'))), instruction, target,
                    wave_size);
    instruction.mnemonic = binding.mnemonic;
    for (const auto family : {bind_control, bind_scalar, bind_scalar_load, bind_cross_lane, bind_matrix,
                              bind_lds, bind_vector_memory, bind_vector}) {
      if (!family(binding)) continue;
      binding.refuse_remaining_modifiers();
      return;
    }
  } catch (const Fault& fault) {
    problem += fmt::format(": {}", fault.what());
  }
  instruction.unit = Unit::kUnsupported;
  instruction.execute = [problem](Wave&) { throw Fault(problem); };
}

}  // namespace fattn::sim
