#pragma once

#include <vector>

#include "timing/card.h"

namespace fattn::sim::timing {

// What an instruction costs whatever its operands hold. All in shader cycles.
struct Cost {
  enum class Kind : u8 {
    kVector,
    kUnpaired,  // packed fp32 and dot products, which cannot run beside an MFMA
    kTranscendental,
    kMatrix,
    kLds,
    kMemory,
    kScalar,
    kScalarLoad,
    kBranch,
    kWait,
    kBarrier,
    kSignal,  // gfx12's barrier comes in two halves
    kAwait,
    kPriority,
    kIdle,
  };

  Kind kind = Kind::kIdle;
  Queue queue = kQueues;
  u8 priority = 0;
  u16 issue = 0;    // until its wave may issue again
  u16 holds = 0;    // the vector ALU, against every wave
  u16 pipe = 0;     // of the matrix or transcendental pipe, or of the bus between a SIMD pair and the LDS
  u16 latency = 0;  // until a dependent instruction may issue; 0 where the compiler pads with s_nop instead
  std::array<u8, kQueues> limits{};
  std::vector<u16> reads, writes;  // only where the hardware interlocks
};

// The constants of a family's compute unit.
struct Core {
  explicit Core(const Target& target);

  int slot;          // cycles between two instructions of one wave
  int after_matrix;  // from the end of an MFMA to an instruction that cannot run beside it
  int taken_branch, barrier, lds_latency, l1_latency, scalar_latency;
  int ports;  // LDS arrays, and likewise vector caches, in a unit
  int l1_bytes, l1_bytes_per_cycle, line_bytes;
  std::array<u32, kQueues> capacity;  // of each wait counter
};

// One for each instruction of the kernel's program.
std::vector<Cost> costs_of(const Kernel& kernel, const Card& card);

}  // namespace fattn::sim::timing
