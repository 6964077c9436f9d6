#include "timing/cost.h"

#include <algorithm>

namespace fattn::sim::timing {
namespace {

using Kind = Cost::Kind;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

int vector_registers(const RegisterSet& registers) {
  int count = 0;
  registers.for_each([&](int reg) { count += reg >= kFirstVgpr ? 1 : 0; });
  return count;
}

// AMD's matrix instruction calculator gives these; for gfx950, LLVM's scheduling model does.
int matrix_cycles(const Instruction& instruction, Family family) {
  const auto [m, n, k, bits] = instruction.matrix;
  const int products = m * n * k;
  if (family == Family::kRdna3) return products / 128;
  if (bits == 32) return products / 32;
  if (family == Family::kRdna4) return products * bits / 4096;
  if (family <= Family::kCdna2) return 2 * m;
  return bits == 8 && m * k > 512 ? 2 * m : m;
}

// How many times slower than an fp32 FMA.
int slowdown(std::string_view name, Family family) {
  const bool full_rate_wide = family >= Family::kCdna2 && family <= Family::kCdna4;
  if (name.ends_with("_f64")) return full_rate_wide ? 1 : family >= Family::kRdna2 ? 16 : 2;
  if (full_rate_wide) return 1;
  if (starts_with_any(
          name, {"v_mul_lo_u32", "v_mul_hi_u32", "v_mul_hi_i32", "v_mad_u64", "v_mad_i64", "v_mad_co_"}))
    return 4;
  return name.ends_with("rev_b64") || name.ends_with("rev_i64") ? 2 : 1;
}

void price_arithmetic(Cost& cost, const Instruction& instruction, const Target& target, int passes) {
  const std::string_view name = instruction.mnemonic;
  const Family family = target.family;
  const bool rdna = target.rdna();
  if (instruction.unit == Unit::kMatrix) {
    cost.kind = Kind::kMatrix;
    cost.pipe = matrix_cycles(instruction, family);
    cost.issue = rdna ? cost.pipe : family == Family::kCdna1 || family == Family::kCdna4 ? 8 : 4;
    cost.latency = rdna ? cost.pipe + 4 : 0;
  } else if (instruction.unit == Unit::kTranscendental) {
    cost.kind = Kind::kTranscendental;
    cost.pipe = family == Family::kCdna4 ? 8 : 4 * passes;
    cost.issue = rdna ? passes : cost.pipe;
    cost.latency = rdna ? 10 : 0;
  } else {
    const bool packed_f32 =
        starts_with_any(name, {"v_pk_fma_f32", "v_pk_mul_f32", "v_pk_add_f32", "v_pk_mov_b32"});
    const bool has_mfma = !rdna && family != Family::kGcn5;
    cost.kind = has_mfma && (packed_f32 || name.starts_with("v_dot")) ? Kind::kUnpaired : Kind::kVector;
    cost.issue = passes * slowdown(name, family);
    cost.latency = rdna ? cost.issue + 4 : 0;
  }
}

void price_hint(Cost& cost, const Instruction& instruction, int slot) {
  const std::string_view name = instruction.mnemonic;
  const u32 immediate = instruction.first_word & 0xffff;
  if (name == "s_nop") cost.issue = slot * (immediate % 16 + 1);
  if (name == "s_sleep") cost.issue = slot + 64 * (immediate % 128);
  if (name == "s_delay_alu") cost.issue = 0;
  if (name == "s_barrier_signal") cost.kind = Kind::kSignal;
  if (name == "s_setprio") {
    cost.kind = Kind::kPriority;
    cost.priority = immediate % 4;
  }
}

Cost price(const Instruction& instruction, const Target& target, const Core& core, int lanes) {
  Cost cost{.queue = instruction.queue, .issue = static_cast<u16>(core.slot), .limits = instruction.limits};
  switch (instruction.unit) {
    case Unit::kVector:
    case Unit::kTranscendental:
    case Unit::kMatrix: price_arithmetic(cost, instruction, target, target.rdna() ? lanes / 32 : 4); break;
    case Unit::kLds: {
      // Addresses and data share one bus towards the LDS; results come back on another.
      const int inward = vector_registers(instruction.reads) * lanes / (target.rdna() ? 32 : 16);
      const int outward = vector_registers(instruction.writes) * lanes / 32;
      cost.kind = Kind::kLds;
      cost.pipe = std::max(inward, outward);
      break;
    }
    case Unit::kVectorMemory: cost.kind = Kind::kMemory; break;
    case Unit::kScalar:
      cost.kind = Kind::kScalar;
      cost.latency = target.rdna() ? 2 : 0;
      break;
    case Unit::kScalarMemory: cost.kind = Kind::kScalarLoad; break;
    case Unit::kBranch: cost.kind = Kind::kBranch; break;
    case Unit::kWait: cost.kind = Kind::kWait; break;
    case Unit::kBarrier:
      cost.kind = instruction.mnemonic == "s_barrier" ? Kind::kBarrier : Kind::kAwait;
      break;
    case Unit::kHint: price_hint(cost, instruction, core.slot); break;
    case Unit::kUnsupported: break;
  }
  if (!target.rdna()) return cost;
  // A WMMA forwards its sum to the next one, so only its factors can be late.
  instruction.reads.for_each([&](int reg) {
    if (cost.kind != Kind::kMatrix || !instruction.writes.contains(reg)) cost.reads.push_back(reg);
  });
  if (cost.latency > 0) instruction.writes.for_each([&](int reg) { cost.writes.push_back(reg); });
  return cost;
}

}  // namespace

Core::Core(const Target& target) {
  const bool rdna = target.rdna();
  const bool mi300 = target.family == Family::kCdna3 || target.family == Family::kCdna4;
  slot = rdna ? 1 : 4;
  after_matrix = target.family == Family::kCdna4 ? 12 : 8;
  taken_branch = 16;
  barrier = 16;
  lds_latency = rdna ? 32 : 56;
  l1_latency = rdna ? 80 : 120;
  scalar_latency = 200;
  ports = rdna ? 2 : 1;
  l1_bytes = mi300 || target.family >= Family::kRdna3 ? 32 << 10 : 16 << 10;
  l1_bytes_per_cycle = rdna ? 128 : 64;
  line_bytes = rdna || mi300 ? 128 : 64;
  capacity = {63, 63, rdna ? 63U : 15U, 15};
}

std::vector<Cost> costs_of(const Kernel& kernel, const Card& card) {
  const Target& target = kernel.object->target();
  const Core core(target);
  std::vector<Cost> costs;
  for (const Instruction& instruction : kernel.program().instructions) {
    Cost& cost = costs.emplace_back(price(instruction, target, core, kernel.wave_size));
    cost.holds = cost.kind == Kind::kMatrix && !card.vector_beside_matrix ? cost.pipe : cost.issue;
  }
  return costs;
}

}  // namespace fattn::sim::timing
