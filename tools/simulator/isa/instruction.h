#pragma once

#include <array>
#include <functional>
#include <string>

#include "isa/types.h"

namespace fattn::sim {

struct Wave;

// One numbering for all registers: the scalar file, then VGPRs, then AGPRs.
constexpr int kVcc = 106;
constexpr int kTtmp = 108;
constexpr int kM0 = 124;
constexpr int kScc = 125;
constexpr int kExec = 126;
constexpr int kFirstVgpr = 128;
constexpr int kFirstAgpr = kFirstVgpr + 256;
constexpr int kRegisters = kFirstAgpr + 256;

class RegisterSet {
 public:
  void add(int first, int count = 1) {
    for (int reg = first; reg < first + count; ++reg) words_.at(reg / 64) |= u64{1} << (reg % 64);
  }
  bool contains(int reg) const { return bit(words_[reg / 64], reg % 64); }
  bool intersects(const RegisterSet& other) const {
    u64 common = 0;
    for (size_t i = 0; i < words_.size(); ++i) common |= words_[i] & other.words_[i];
    return common != 0;
  }
  RegisterSet& operator|=(const RegisterSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
    return *this;
  }
  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (int index : Lanes(words_[i])) visit(static_cast<int>(i * 64) + index);
    }
  }

 private:
  std::array<u64, kRegisters / 64> words_{};
};

enum class Unit : u8 {
  kUnsupported,
  kHint,  // s_nop, s_setprio, s_delay_alu and the like: no effect on values
  kWait,
  kBarrier,
  kBranch,
  kScalar,
  kScalarMemory,
  kVector,
  kTranscendental,
  kMatrix,
  kLds,
  kVectorMemory,
};

// Results in flight. Each queue completes in order, except scalar loads. Before RDNA, stores join the load
// queue.
enum Queue : u8 { kLoadQueue, kStoreQueue, kLdsQueue, kScalarQueue, kQueues };

enum class Transfer : u8 { kNone, kLoad, kStore, kAtomic };

constexpr u8 kNoLimit = 255;

struct Instruction {
  std::function<void(Wave&)> execute;
  Unit unit = Unit::kUnsupported;
  Queue queue = kQueues;  // the one it joins, if any
  Transfer transfer = Transfer::kNone;
  u8 operations = 1;  // per lane: 2 for packed and dual-issue instructions
  // Unit::kWait: how many entries may stay in each queue. Before gfx12, LDS and scalar loads share one
  // counter.
  std::array<u8, kQueues> limits{kNoLimit, kNoLimit, kNoLimit, kNoLimit};
  RegisterSet reads, writes;  // without the implicit read of EXEC
  struct {
    u8 m = 0, n = 0, k = 0, element_bits = 0;
  } matrix;
  u32 offset = 0;  // address in the code object, as llvm-objdump shows it
  u32 size = 0;
  u32 first_word = 0;
  std::string mnemonic;  // without _e32, _e64, _dpp and _sdwa
  std::string text;

  std::string listing() const { return fmt::format("{:#x}: {}", offset, text); }
};

}  // namespace fattn::sim
