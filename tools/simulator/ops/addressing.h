#pragma once

#include "machine/wave.h"
#include "ops/binding.h"

namespace fattn::sim {

// How a vector memory instruction finds its addresses.
class Addressing {
 public:
  enum Kind : u8 { kGlobal, kFlat, kScratch, kBuffer };
  enum class Space : u8 { kMemory, kScratch };

  // `vector` and `scalar` are the indices of the operands that hold the VGPR and the first SGPR part.
  Addressing(Binding& binding, Kind kind, size_t vector, size_t scalar);

  // Fills `wave.global`. Scratch addresses count from the start of each lane's own bytes.
  Space locate(Wave& wave, u32 bytes) const;
  i32 offset() const { return offset_; }

 private:
  Space locate_in_buffer(Wave& wave) const;

  Kind kind_;
  Family family_;
  bool indexed_, offset_by_lane_;
  i32 offset_;
  Operand vector_, scalar_, scalar_offset_;
};

}  // namespace fattn::sim
