#pragma once

#include <array>
#include <vector>

#include "check/waits.h"
#include "machine/launch.h"

namespace fattn::sim {

// Who has touched each LDS byte since the last barrier. Two waves race if they touch one byte in one
// interval, unless both read or both use atomics. That holds for every order of the waves, not only the one
// that ran.
class LdsRaces {
 public:
  LdsRaces(u32 bytes, const Checks& checks);

  void reset();
  // Faults on a race. Returns whether the access reads a byte that nothing has written.
  bool access(int wave, const LdsAccess& access);
  // A direct-to-LDS load has been waited for.
  void land(int wave, const LdsAccess& access);

  // A barrier orders only what has completed: a write that is in flight when its wave arrives, and any access
  // between the two halves of a split barrier, belong to the next interval too.
  void arrive(int wave, const Waits& waits);
  void next_interval();
  void resume(int wave, const Waits& waits);

 private:
  template <int kBytes>
  bool scan(u8 self, const LdsAccess& access, bool& unwritten);
  void mark(int wave, const LdsAccess& access);
  void explain(int wave, const LdsAccess& access) const;

  Checks checks_;
  std::vector<u8> writer_, reader_;
  u32 arrived_ = 0;
  std::array<std::vector<LdsAccess>, 32> carried_;
};

}  // namespace fattn::sim
