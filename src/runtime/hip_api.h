#pragma once

#include <cstddef>

// The values and layouts that we use of HIP 6 and 7. tests/headers checks them against the real headers.

namespace fattn::hip {

inline constexpr int kAttributeL2Bytes = 19;
inline constexpr int kAttributeComputeUnits = 63;
inline constexpr int kCopyInferDirection = 4;

// hipDeviceProp_tR0600, with room to grow.
struct DeviceProperties {
  char name[256];
  char identifiers[32];
  size_t memory_bytes;
  char limits[864];
  char arch[256];
  char rest[2680];
};

}  // namespace fattn::hip
