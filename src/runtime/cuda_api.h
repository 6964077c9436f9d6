#pragma once

// The values that we use of the CUDA 12 and 13 driver. tests/headers checks them against the real header.

namespace fattn::cuda {

inline constexpr int kAttributeComputeUnits = 16;
inline constexpr int kAttributeL2Bytes = 38;
inline constexpr int kAttributeMajor = 75;
inline constexpr int kAttributeMinor = 76;
inline constexpr int kFunctionDynamicSharedBytes = 8;

inline constexpr int kMapUint16 = 1;
inline constexpr int kMapNoInterleave = 0;
inline constexpr int kMapSwizzle128 = 3;
inline constexpr int kMapPromote128 = 2;
inline constexpr int kMapFillZero = 0;

inline constexpr int kLaunchProgrammaticSerialization = 6;

struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3];
  unsigned shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

}  // namespace fattn::cuda
