#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "isa/target.h"
#include "machine/access.h"
#include "machine/memory.h"

namespace fattn::sim {

enum class Sharing : u8 {
  kPlain,
  kCoherent,     // an atomic, or a load or store of device scope
  kCompareSwap,  // the compiler seeds a compare-and-swap loop with a plain load, which is no race
};

// Finds global data that passes between the workgroups of one launch without atomics, or release and acquire.
class GlobalRaces {
 public:
  // One workgroup's view. Its accesses fall into spans, each ended by a release.
  struct Agent {
    u64 workgroup = 0;
    u32 span = 0;
    u64 acquired_at = 0;
    bool written_back = false;  // it has written its L2 back since its last plain store
  };

  explicit GlobalRaces(const Target& target) : needs_write_back_(target.dies() > 1) {}

  void access(Agent& agent, const Region& region, const GlobalAccess& access, u64 lanes, Transfer transfer,
              Sharing sharing);
  void acquire(Agent& agent);

 private:
  struct Span {
    u64 workgroup = 0;
    u64 released_at = 0;
  };

  u32 next_state(u32 state, u32 use, const Agent& agent, u64 address) const;

  bool needs_write_back_;
  std::mutex mutex_;
  u64 clock_ = 0;
  std::vector<Span> spans_{1};
  std::map<u64, Mapping> shadows_;  // a state for each byte of a region
};

}  // namespace fattn::sim
