#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "isa/code_object.h"
#include "machine/access.h"
#include "machine/memory.h"

namespace fattn::sim {

using Dim3 = std::array<u32, 3>;

struct Launch {
  const Kernel* kernel = nullptr;
  Dim3 grid{1, 1, 1};  // in workgroups
  Dim3 block{1, 1, 1};
  u32 dynamic_lds_bytes = 0;
  std::vector<u8> arguments;   // the explicit ones; the hidden ones are filled in
  std::vector<Region> memory;  // all that the kernel may touch

  u64 workgroups() const { return u64{grid[0]} * grid[1] * grid[2]; }
  u32 threads() const { return block[0] * block[1] * block[2]; }
  u32 lds_bytes() const { return kernel->lds_bytes + dynamic_lds_bytes; }
};

// One executed wave-instruction. The references last for the call only.
struct Executed {
  const Instruction& instruction;
  int wave;
  u64 exec;                        // before the instruction
  std::span<const LdsAccess> lds;  // two for read2 and write2, none for permutes
  const GlobalAccess* global;      // scalar loads too, as lane 0; null for scratch
};

// Sees every instruction of a launch, which then runs on the calling thread, one workgroup after another.
// Each wave's instructions come in program order; waves take turns from barrier to barrier.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void begin_workgroup(u64 index, int waves) = 0;
  virtual void executed(const Executed& event) = 0;
  virtual void end_workgroup() = 0;
};

// Global accesses are checked against the allocations whatever these say.
struct Checks {
  bool waits = true, lds_races = true, lds_bounds = true, unwritten_lds = true;
  bool global_races = true, barriers = true, operands = true;

  // "all" or "none", then names to add or, with a minus, to remove: "all,-barriers".
  static Checks parse(std::string_view list);
};

struct Options {
  Checks checks;
  u64 seed = 1;     // of the order in which workgroups and waves run
  int threads = 0;  // 0: one for each core
  // A wave yields at a barrier or after this many instructions. Long turns are fast, and as unfair as the
  // rules allow.
  u64 turn = 1 << 16;
  Observer* observer = nullptr;
  std::optional<std::vector<u64>> workgroups;  // run only these, in this order; x counts fastest

  // FATTN_SIM_CHECKS, FATTN_SIM_SEED and FATTN_SIM_THREADS.
  static Options from_environment();
};

// The value of a variable that holds a whole number of at least `least`, if it is set.
std::optional<u64> environment_number(const char* name, u64 least);

// Why the hardware or the real runtime would refuse the launch, if it would.
std::optional<std::string> launch_problem(const Launch& launch);

// Returns the number of wave-instructions executed. Throws a Fault that names the kernel and the instruction.
u64 run(const Launch& launch, const Options& options);

}  // namespace fattn::sim
