#pragma once

#include <array>

#include "isa/instruction.h"

namespace fattn::sim {

// The LDS bytes that one wave-instruction touches: `bytes` from the address of each lane in `lanes`.
struct LdsAccess {
  u64 lanes = 0;
  u32 bytes = 0;
  Transfer transfer = Transfer::kNone;
  bool from_memory = false;  // a direct-to-LDS load, which not even its own wave may read before the wait
  std::array<u32, kMaxLanes> address;
};

// Likewise for global memory. Lanes that a buffer's range check drops are not in `lanes`.
struct GlobalAccess {
  u64 lanes = 0;
  u32 bytes = 0;
  u64 clipped = 0;  // lanes that the range check cut down to `clipped_bytes`
  std::array<u64, kMaxLanes> address;
  std::array<u8, kMaxLanes> clipped_bytes;

  u32 bytes_of(int lane) const { return bit(clipped, lane) ? clipped_bytes[lane] : bytes; }
};

}  // namespace fattn::sim
