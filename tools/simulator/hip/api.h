#pragma once

// The values and layouts of HIP 6 and 7 that the stand-in runtime uses. tests/simulator/hip_headers.sh
// compares them, and every exported signature, with the real headers.

#include <cstddef>

namespace fattn::sim::hip {

// Handles are addresses of these.
struct Stream;
struct Event;
struct Module;
struct Function;
struct Graph;
struct GraphExec;

enum Error : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidConfiguration = 9,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kNoBinaryForGpu = 209,
  kInvalidHandle = 400,
  kIllegalState = 401,
  kNotFound = 500,
  kLaunchFailure = 719,
  kContextIsDestroyed = 709,
  kStreamCaptureUnsupported = 900,
  kStreamCaptureInvalidated = 901,
  kStreamCaptureUnmatched = 903,
  kStreamCaptureUnjoined = 904,
  kStreamCaptureImplicit = 906,
  kCapturedEvent = 907,
  kStreamCaptureWrongThread = 908,
  kUnknown = 999,
};

enum Attribute : int {
  kL2CacheSize = 19,
  kMaxThreadsPerBlock = 56,
  kMultiprocessorCount = 63,
  kMaxSharedMemoryPerBlock = 74,
  kWarpSize = 87,
  kNumberOfXccs = 10018,
};

enum CopyKind : int { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice, kInferDirection };
enum CaptureMode : int { kCaptureGlobal, kCaptureThreadLocal, kCaptureRelaxed };
enum CaptureStatus : int { kCaptureNone, kCaptureActive, kCaptureInvalidated };

constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;

// hipDeviceProp_tR0600.
struct DeviceProperties {
  char name[256];
  char identifiers[32];
  size_t memory_bytes;
  size_t lds_bytes;
  int registers;
  int wave_size;
  size_t pitch;
  int max_threads;
  char limits[64];
  int compute_units;
  char features[768];
  char arch[256];
  char rest[56];
};

}  // namespace fattn::sim::hip
