// Turns the text of a vector ALU instruction, in any of its encodings, into one or two Parts.

#include <algorithm>

#include "ops/vector_part.h"

namespace fattn::sim {
namespace {

const VectorTable& table() {
  static const VectorTable ops = [] {
    VectorTable built;
    for (const auto add : {add_integer_ops, add_float_ops, add_conversions, add_comparisons}) add(built);
    return built;
  }();
  return ops;
}

bool is_float(Type type) { return type == Type::kF16 || type == Type::kF32; }
bool is_set(const std::vector<int>& list, size_t index) { return index < list.size() && list[index] != 0; }

// Finds the operation and takes the output modifiers.
bool start_part(Binding& binding, const std::string& name, Part& part) {
  const Family family = binding.target.family;
  const VectorOp* op = table().find(name + (family == Family::kCdna2    ? "+flush"
                                            : binding.target.fnuz_fp8() ? "+fnuz"
                                                                        : ""));
  if (op == nullptr) op = table().find(name);
  if (op == nullptr) return false;
  if (binding.take_flag("clamp")) {
    part.clamp = is_float(op->result);
    if (!part.clamp) op = table().find(name + "+clamp");
    if (op == nullptr) fail("'clamp' is not modelled");
  }
  if (is_float(op->result)) {
    part.scale = static_cast<float>(binding.take_integer("mul", 1)) /
                 static_cast<float>(binding.take_integer("div", 1));
  }
  part.op = *op;
  if (name.starts_with("v_bitop3")) part.op.implied = binding.take_integer("bitop3");
  part.arity = static_cast<int>(4 - std::ranges::count(op->sources, Type::kNone));
  binding.out.unit = op->unit;
  return true;
}

// Operands that the text leaves out are VCC for a mask, else the destination, as in v_fmac.
void take_operands(Binding& binding, Part& part, size_t next) {
  if (part.op.carries) part.second = binding.operand(next++);
  for (int i = 0; i < part.arity; ++i) {
    if (part.op.implied && i == part.arity - 1) {
      part.sources[i] = Operand::integer(*part.op.implied);
    } else if (next < binding.operands.size()) {
      part.sources[i] = binding.operand(next++);
    } else {
      part.sources[i] = part.op.sources[i] == Type::kBit ? binding.lane_mask(kVcc) : part.result;
    }
  }
  if (next != binding.operands.size()) fail("it has more operands than expected");
}

u64 constant_bits(const Operand& constant, Type type) {
  if (constant.kind == Operand::kReal) {
    const auto real = static_cast<float>(std::bit_cast<double>(constant.bits));
    if (type == Type::kF16 || type == Type::kF16Pair) return to_f16(real);
    if (type == Type::kBf16Pair) return bits_of(real) >> 16;
    return is_wide(type) ? constant.bits : bits_of(real);
  }
  // A literal has 32 bits: the upper ones of a double.
  const bool literal = constant.bits > 64 && constant.bits >> 32 == 0;
  if (literal && type == Type::kF64) return constant.bits << 32;
  return literal && type == Type::kInt64 ? static_cast<i32>(constant.bits) : constant.bits;
}

void finish_part(Binding& binding, Part& part) {
  for (int i = 0; i < part.arity; ++i) {
    Operand& source = part.sources[i];
    if (!binding.reads(source).is_register()) source.bits = constant_bits(source, part.op.sources[i]);
  }
  if (part.result.kind != Operand::kVector && part.op.result != Type::kBit && !part.whole_wave) {
    fail("a scalar destination is not modelled");
  }
  binding.writes(part.result);
  binding.writes(part.second);
}

bool take_selector(Binding& binding, std::string_view name, Operand& operand) {
  const std::optional<std::string> selector = binding.take(name);
  if (!selector) return false;
  operand.width = selector->starts_with("BYTE") ? 8 : selector->starts_with("WORD") ? 16 : 32;
  operand.shift = operand.width == 32 ? 0 : (selector->back() - '0') * operand.width;
  return true;
}

// op_sel, SDWA and the rules for the other half of a 16-bit destination.
void take_selections(Binding& binding, Part& part) {
  const std::vector<int> halves = binding.take_list("op_sel");
  const int printed = part.arity - (part.op.implied ? 1 : 0);
  for (int i = 0; i < printed; ++i) {
    if (!is_set(halves, i)) continue;
    if (!is_narrow(part.op.sources[i])) fail("op_sel on a 32-bit source is not modelled");
    part.sources[i].shift = 16;
  }
  if (is_narrow(part.op.result)) {
    part.result.width = 16;
    if (std::ssize(halves) > printed && halves.back() != 0) part.result.shift = 16;
    // Before RDNA only the instructions that exist in VOP3 alone keep the other half.
    const std::string& name = binding.mnemonic;
    const bool vop3_only = (part.arity > 2 && name.find("legacy") == std::string::npos) ||
                           name == "v_add_i16" || name == "v_sub_i16";
    if (!part.whole_wave && (binding.target.rdna() || vop3_only)) part.rest = Part::kPreserve;
  }
  part.sources[0].shift += 8 * binding.take_integer("byte_sel");
  take_selector(binding, "src0_sel", part.sources[0]);
  take_selector(binding, "src1_sel", part.sources[1]);
  if (take_selector(binding, "dst_sel", part.result)) {
    const std::string rest = binding.take("dst_unused").value_or("");
    part.rest = rest == "UNUSED_PRESERVE" ? Part::kPreserve
                : rest == "UNUSED_SEXT"   ? Part::kSignExtend
                                          : Part::kZero;
  }
}

// Dot products carry the packed encoding's modifiers.
void take_dot_modifiers(Binding& binding, Part& part) {
  const std::vector<int> low = binding.take_list("neg_lo");
  const std::vector<int> high = binding.take_list("neg_hi");
  for (int i = 0; i < 3; ++i) {
    if (i < 2 && is_set(low, i) != is_set(high, i))
      fail("negating one half of a dot product is not modelled");
    part.sources[i].negate |= is_set(low, i);
  }
}

bool bind_ordinary(Binding& binding, std::string name, Part& part) {
  const bool writes_exec = name.starts_with("v_cmpx_");
  if (writes_exec) name.erase(5, 1);
  const bool reads_high = name == "v_cvt_hi_f32_f16";
  if (!start_part(binding, reads_high ? "v_cvt_f32_f16" : name, part)) return false;

  const bool writes_scc = part.whole_wave && part.op.result == Type::kBit;
  const bool implicit_result = writes_scc || (writes_exec && binding.target.rdna());
  if (!implicit_result) part.result = binding.operand(0);
  if (writes_scc) part.result = Operand::scalar(kScc);
  if (writes_exec) part.second = binding.lane_mask(kExec);
  take_operands(binding, part, implicit_result ? 0 : 1);
  if (reads_high) part.sources[0].shift = 16;
  if (name.starts_with("v_dot")) take_dot_modifiers(binding, part);
  take_selections(binding, part);
  part.dpp = take_dpp(binding);
  if (part.dpp && is_wide(part.op.sources[0])) fail("64-bit DPP is not modelled");
  finish_part(binding, part);
  return true;
}

// v_fma_mix: op_sel_hi says which sources are f16, op_sel which half of each.
bool bind_mixed(Binding& binding, std::string_view kind, Part& part) {
  start_part(binding, "v_fma_f32", part);
  part.result = binding.operand(0);
  take_operands(binding, part, 1);
  const std::vector<int> upper = binding.take_list("op_sel");
  const std::vector<int> narrow = binding.take_list("op_sel_hi");
  for (int i = 0; i < 3; ++i) {
    if (!is_set(narrow, i)) continue;
    part.op.sources[i] = Type::kF16;
    part.sources[i].shift = is_set(upper, i) ? 16 : 0;
  }
  if (kind != "_f32") {
    part.op.result = Type::kF16;
    part.result.width = 16;
    part.result.shift = kind == "hi_f16" ? 16 : 0;
    part.rest = Part::kPreserve;
  }
  finish_part(binding, part);
  return kind == "_f32" || kind == "lo_f16" || kind == "hi_f16";
}

// Narrows an operand of a packed instruction to one of its halves: 16 bits, or one register of a pair.
void choose_half(Operand& operand, Type type, bool upper) {
  if (is_narrow(type)) {
    operand.shift = upper ? 16 : 0;
  } else if (operand.is_register()) {
    operand.reg += upper ? 1 : 0;
    operand.count = 1;
  } else if (upper) {
    operand = Operand::integer(constant_bits(operand, type) >> 32);
  }
}

bool bind_packed(Binding& binding, std::string_view base, std::array<Part, 2>& parts) {
  if (!start_part(binding, fmt::format("v_{}", base), parts[0])) return false;
  const std::vector<int> selects[2] = {binding.take_list("op_sel"), binding.take_list("op_sel_hi")};
  const std::vector<int> negates[2] = {binding.take_list("neg_lo"), binding.take_list("neg_hi")};
  parts[0].result = binding.operand(0);
  const bool moves = base == "mov_b32";  // takes one half from each of two sources, both chosen by op_sel
  if (!moves) take_operands(binding, parts[0], 1);
  parts[1] = parts[0];
  for (int half = 0; half < 2; ++half) {
    Part& part = parts[half];
    if (moves) part.sources[0] = binding.operand(1 + half);
    for (int i = 0; i < part.arity; ++i) {
      const bool upper = moves                   ? is_set(selects[0], half)
                         : selects[half].empty() ? half == 1
                                                 : is_set(selects[half], i);
      choose_half(part.sources[i], part.op.sources[i], upper);
      part.sources[i].negate = is_set(negates[half], i);
    }
    choose_half(part.result, part.op.result, half == 1);
    part.result.width = is_narrow(part.op.result) ? 16 : 32;
    part.rest = Part::kPreserve;
    finish_part(binding, part);
  }
  return true;
}

bool bind_dual(Binding& first, std::array<Part, 2>& parts) {
  const std::string_view text = first.out.text;
  Binding second(text.substr(text.find("::") + 2), first.out, first.target, first.lanes);
  const auto bind_half = [](Binding& half, Part& part) {
    return bind_ordinary(half, "v_" + half.mnemonic.substr(7), part);
  };
  return bind_half(first, parts[0]) && bind_half(second, parts[1]);
}

bool bind_swap(Binding& binding, std::array<Part, 2>& parts) {
  if (!bind_ordinary(binding, binding.mnemonic, parts[0])) return false;
  std::swap(binding.operands[0], binding.operands[1]);
  return bind_ordinary(binding, binding.mnemonic, parts[1]);
}

}  // namespace

bool bind_vector(Binding& binding) {
  std::string_view name = binding.mnemonic;
  std::array<Part, 2> parts;
  bool known = false;
  if (name.starts_with("v_dual_") || name.starts_with("v_swap_") || name.starts_with("v_pk_")) {
    known = strip_prefix(name, "v_pk_")   ? bind_packed(binding, name, parts)
            : name.starts_with("v_dual_") ? bind_dual(binding, parts)
                                          : bind_swap(binding, parts);
    binding.out.operations = 2;
    binding.out.execute = executor(parts[0], parts[1]);
    return known;
  }
  if (strip_prefix(name, "v_fma_mix")) {
    known = bind_mixed(binding, name, parts[0]);
  } else if (strip_prefix(name, "v_s_")) {
    parts[0].whole_wave = true;
    known = bind_ordinary(binding, fmt::format("v_{}", name), parts[0]);
  } else if (name.starts_with("s_") && name.find("_f") != std::string_view::npos) {
    parts[0].whole_wave = true;
    known = bind_ordinary(binding, fmt::format("v{}", name.substr(1)), parts[0]);
    binding.out.unit = Unit::kScalar;
  } else {
    known = bind_ordinary(binding, binding.mnemonic, parts[0]);
  }
  binding.out.execute = executor(parts[0]);
  return known;
}

}  // namespace fattn::sim
