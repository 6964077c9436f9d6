#pragma once

#include <span>
#include <vector>

#include "timing/caches.h"
#include "timing/cost.h"
#include "timing/trace.h"

namespace fattn::sim::timing {

// Where a wave's cycles go. Each is charged to the instruction that was waiting or issuing.
enum Stall : u8 {
  kIssuing,
  kMatrixBusy,
  kVectorBusy,
  kDependency,
  kLdsResult,
  kLdsQueueFull,
  kMemoryResult,
  kMemoryQueueFull,
  kScalarResult,
  kAtBarrier,
  kOtherIssue,  // s_nop, taken branches, and the scalar, LDS or memory port taken by another wave
  kStalls,
};

enum Resource : u8 {
  kMatrixPipe,
  kVectorAlu,
  kLdsArray,
  kVectorCache,
  kL2,
  kLastLevel,
  kMemory,
  kAtomics,
  kResources,
};

// One unit's part of the memory system.
struct MemoryShare {
  std::array<double, kResources> cycles_per_byte{};  // from kL2 on
  int latency = 0;
};

struct Workload {
  const Trace& trace;
  std::span<const Cost> costs;
  std::span<const Misses> misses;
  const Kernel& kernel;
  int copies;  // of the workgroup, side by side
  int rounds;  // 0: each copy runs once. Else a copy that ends is replaced, until about this many rounds have
               // run
};

// All for one workgroup among its copies.
struct Usage {
  double cycles = 0;
  std::array<double, kResources> busy{};           // of the unit's whole resource
  std::vector<std::array<float, kStalls>> stalls;  // for each instruction, summed over waves
};

// Issues the traced instructions on one unit, cycle by cycle.
Usage run_pipeline(const Workload& workload, const MemoryShare& memory);

}  // namespace fattn::sim::timing
