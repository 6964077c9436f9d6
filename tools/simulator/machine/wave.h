#pragma once

#include <array>
#include <vector>

#include "check/journal.h"
#include "check/waits.h"
#include "isa/syntax.h"
#include "machine/access.h"

namespace fattn::sim {

class Workgroup;

// One vector register. A wave of 32 uses the first half.
struct alignas(64) Row {
  u32 lane[kMaxLanes];
};

struct Wave {
  enum State : u8 { kRunning, kAtBarrier, kEnded };

  Wave(Workgroup* group, int index, int lanes)
      : group(group), index(index), lanes(lanes), all(low_bits(lanes)) {}

  Workgroup* group;
  int index;
  int lanes;
  u64 all;           // a bit for each of `lanes`
  u64 launched = 0;  // the lanes that hold a thread
  State state = kRunning;
  const Instruction* next = nullptr;

  // What the current instruction touched.
  int lds_accesses = 0;
  bool accessed_global = false;
  std::array<LdsAccess, 2> lds;
  GlobalAccess global;

  Waits waits;
  Journal journal;
  std::vector<u32> scratch;  // a lane's bytes are contiguous
  std::array<u32, kFirstVgpr> s;
  std::array<Row, kRegisters - kFirstVgpr> v;

  const Instruction& current() const { return next[-1]; }
  Row* rows(int reg) { return &v[reg - kFirstVgpr]; }
  u32* vgpr(int reg) { return rows(reg)->lane; }
  u64 pair(int reg) const { return s[reg] | u64{s[reg + 1]} << 32; }
  u64 exec() const { return pair(kExec) & all; }

  // The value of a scalar register, a pair or a constant.
  u64 read(const Operand& operand) const {
    if (operand.kind != Operand::kScalar) return operand.bits;
    return operand.count > 1 ? pair(operand.reg) : s[operand.reg];
  }
  u32 read(const Operand& operand, int lane) {
    return operand.kind == Operand::kVector ? vgpr(operand.reg)[lane] : static_cast<u32>(read(operand));
  }
  void write(const Operand& operand, u64 value) {
    if (operand.kind != Operand::kScalar) return;
    s[operand.reg] = static_cast<u32>(value);
    if (operand.count > 1) s[operand.reg + 1] = static_cast<u32>(value >> 32);
  }

  // Replaces the `bits` of each lane in `mask`.
  void merge(u32* to, const u32* from, u64 mask, u32 bits = ~0U) const {
    for (int base = 0; base < lanes; base += 32) {
      const auto half = static_cast<u32>(mask >> base);
      if ((half & bits) == ~0U) {
        __builtin_memcpy(to + base, from + base, 32 * sizeof(u32));
        continue;
      }
#pragma GCC ivdep
      for (int i = 0; i < 32; ++i) {
        const u32 chosen = -((half >> i) & 1) & bits;
        to[base + i] = (from[base + i] & chosen) | (to[base + i] & ~chosen);
      }
    }
  }
};

}  // namespace fattn::sim
