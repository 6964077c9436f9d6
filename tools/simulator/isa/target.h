#pragma once

#include <string_view>

#include "isa/types.h"

namespace fattn::sim {

enum class Family : u8 { kGcn5, kCdna1, kCdna2, kCdna3, kCdna4, kRdna2, kRdna3, kRdna4 };

struct Target {
  std::string_view processor;
  Family family;
  u8 elf_machine;     // the low byte of a code object's e_flags
  int compute_units;  // of a typical card, as HIP counts them: pairs of CUs on RDNA
  int l2_mebibytes;

  bool rdna() const { return family >= Family::kRdna2; }
  int wave_size() const { return rdna() ? 32 : 64; }
  u32 lds_bytes() const { return family == Family::kCdna4 ? 160 << 10 : 64 << 10; }
  int dies() const { return family == Family::kCdna3 || family == Family::kCdna4 ? 8 : 1; }
  bool fnuz_fp8() const { return family == Family::kCdna3; }
  bool packed_thread_ids() const { return family >= Family::kCdna2 && family != Family::kRdna2; }
};

// Takes "gfx942" or "gfx942:sramecc+:xnack-". Both throw a Fault that lists the known processors.
const Target& find_target(std::string_view name);
const Target& find_target(u8 elf_machine);

}  // namespace fattn::sim
