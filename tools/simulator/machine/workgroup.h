#pragma once

#include <memory>
#include <vector>

#include "check/lds_races.h"
#include "machine/dispatch.h"
#include "machine/wave.h"

namespace fattn::sim {

// The waves and the LDS of one workgroup. A thread reuses one for all the workgroups that it runs.
class Workgroup {
 public:
  explicit Workgroup(Dispatch& dispatch);

  // Returns the number of wave-instructions executed.
  u64 run(u64 index);

  // The rest is for instructions.
  Dispatch& dispatch;
  const Checks checks;

  u8* lds() { return reinterpret_cast<u8*>(lds_.data()); }
  // Checks the access, and drops the lanes outside the LDS where that is allowed.
  void access_lds(Wave& wave, LdsAccess& access);
  // Checks `wave.global`.
  void access_global(Wave& wave, Transfer transfer, Sharing sharing);
  void release() { agent_.written_back = true; }
  void acquire() { dispatch.races.acquire(agent_); }
  void wait(Wave& wave, const std::array<u8, kQueues>& limits);
  void signal_barrier(Wave& wave);

 private:
  u64 run_once(u32 lds_fill, Journal::Mode mode);
  u64 take_turn(Wave& wave);
  void track(Wave& wave, const Instruction& instruction);
  void pass_barrier();
  [[noreturn]] void report(const Wave& wave, const Instruction& instruction, std::string_view problem) const;

  u64 index_ = 0;
  u32 lds_bytes_;
  std::vector<u32> lds_;
  std::vector<std::unique_ptr<Wave>> waves_;
  bool tracks_lds_;
  Observer* observer_ = nullptr;
  LdsRaces lds_races_;
  GlobalRaces::Agent agent_;
  const Instruction* unwritten_read_ = nullptr;  // the first one
};

}  // namespace fattn::sim
