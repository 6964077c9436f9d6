#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fattn {

enum class Platform { cpu, hip, cuda };

// Targets that share matrix instructions and register and LDS sizes, and so a tile table.
enum class Family {
  cpu,
  vega,    // gfx906
  cdna1,   // gfx908
  cdna2,   // gfx90a
  cdna3,   // gfx942
  cdna4,   // gfx950
  rdna2,   // gfx1030-36
  rdna3,   // gfx1100-03, gfx1150-53
  rdna4,   // gfx1200-01
  ampere,  // sm_80 and newer, but for sm_90a
  hopper,  // sm_90a
};

// All that planning knows of a device. Kernel source may depend on its name alone, so that a cache warmed for
// a named target serves every card of that target.
struct Target {
  Platform platform = Platform::cpu;
  Family family = Family::cpu;
  std::string name = "cpu";  // without feature suffixes
  int lanes = 1;             // of a wave
  int compute_units = 1;     // as the runtime counts them; threads on the CPU
  int64_t l2_bytes = 0;
  int shared_bytes = 0;  // NVIDIA: the most that a workgroup can reserve

  bool has_matrix_unit() const { return family != Family::vega && family != Family::rdna2; }
};

// Takes any letter case and feature suffixes, and fills in the sizes of a typical card. An unknown name is
// FATTN_UNSUPPORTED.
Target target_from_name(std::string_view name);

}  // namespace fattn
