#pragma once

#include <vector>

#include "check/global_races.h"
#include "machine/launch.h"

namespace fattn::sim {

// Marks the buffer descriptor through which targets before gfx942 and gfx11 reach scratch: ADD_TID_ENABLE in
// word 3.
constexpr u32 kScratchDescriptor = 1U << 23;

// What the workgroups of one launch share, and the state that the hardware gives each wave at its start.
class Dispatch {
 public:
  Dispatch(const Launch& launch, const Options& options);

  const Launch& launch;
  const Options& options;
  const Program& program;
  const u64 image_base;

 private:
  std::vector<u8> arguments_;
  std::array<u32, 16> packet_{};  // hsa_kernel_dispatch_packet_t
  std::vector<Region> regions_;   // sorted
  std::vector<u32> user_sgprs_;
  u32 resources1_ = 0, resources2_ = 0;  // COMPUTE_PGM_RSRC1 and 2
  const Instruction* entry_ = nullptr;

  void fill_hidden_arguments();
  void read_descriptor();

 public:
  GlobalRaces races;

  bool flushes_subnormals() const;
  Dim3 position(u64 workgroup) const;
  void start(Wave& wave, u64 workgroup) const;
  // Throws a Fault unless one region holds all the bytes.
  const Region& region_of(u64 address, u64 bytes) const;
};

}  // namespace fattn::sim
