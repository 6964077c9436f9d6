#pragma once

// The part of HIP 6 and 7 that the stand-in runtime offers. tests/headers/simulator.cpp compares it with the
// real headers; beside those, the functions cannot have C linkage.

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

#ifndef FATTN_SIM_COMPARE_DECLARATIONS
extern "C" {
#endif
#pragma GCC visibility push(default)

const char* hipGetErrorName(Error error);
const char* hipGetErrorString(Error error);
Error hipGetLastError();
Error hipPeekAtLastError();
Error hipInit(unsigned flags);
Error hipRuntimeGetVersion(int* version);
Error hipGetDeviceCount(int* count);
Error hipGetDevice(int* index);
Error hipSetDevice(int index);
Error hipDeviceGetAttribute(int* value, Attribute attribute, int index);
Error hipGetDevicePropertiesR0600(DeviceProperties* properties, int index);

Error hipMalloc(void** pointer, size_t bytes);
Error hipHostMalloc(void** pointer, size_t bytes, unsigned flags);
Error hipFree(void* pointer);
Error hipHostFree(void* pointer);
Error hipMemGetInfo(size_t* free, size_t* total);
Error hipMemcpy(void* to, const void* from, size_t bytes, CopyKind kind);
Error hipMemcpyAsync(void* to, const void* from, size_t bytes, CopyKind kind, Stream* stream);
Error hipMemsetAsync(void* to, int value, size_t bytes, Stream* stream);
Error hipMemsetD8Async(void* to, unsigned char value, size_t bytes, Stream* stream);
Error hipMemset(void* to, int value, size_t bytes);

Error hipStreamCreateWithFlags(Stream** stream, unsigned flags);
Error hipStreamCreate(Stream** stream);
Error hipStreamDestroy(Stream* stream);
Error hipStreamSynchronize(Stream* stream);
Error hipStreamQuery(Stream* stream);
Error hipDeviceSynchronize();
Error hipEventCreateWithFlags(Event** event, unsigned flags);
Error hipEventCreate(Event** event);
Error hipEventDestroy(Event* event);
Error hipEventRecord(Event* handle, Stream* stream);
Error hipEventSynchronize(Event* event);
Error hipEventQuery(Event* event);
Error hipEventElapsedTime(float* milliseconds, Event* start, Event* stop);
Error hipStreamWaitEvent(Stream* stream, Event* handle, unsigned flags);
Error hipStreamBeginCapture(Stream* stream, CaptureMode mode);
Error hipStreamIsCapturing(Stream* stream, CaptureStatus* status);
Error hipStreamEndCapture(Stream* stream, Graph** graph);
Error hipGraphInstantiateWithFlags(GraphExec** executable, Graph* graph, unsigned long long flags);
Error hipGraphInstantiate(GraphExec** executable, Graph* graph, void** failed_node, char* log,
                          size_t log_size);
Error hipGraphLaunch(GraphExec* executable, Stream* stream);
Error hipGraphDestroy(Graph* graph);
Error hipGraphExecDestroy(GraphExec* executable);

Error hipModuleLoadData(Module** handle, const void* image);
Error hipModuleUnload(Module* module);
Error hipModuleGetFunction(Function** function, Module* handle, const char* name);
Error hipModuleLaunchKernel(Function* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z, unsigned lds_bytes,
                            Stream* stream, void** parameters, void** extra);

#pragma GCC visibility pop
#ifndef FATTN_SIM_COMPARE_DECLARATIONS
}
#endif

}  // namespace fattn::sim::hip
