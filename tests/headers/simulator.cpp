// Compiles only if the simulator's HIP interface agrees with HIP's real headers.
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>

#include <type_traits>

#define FATTN_SIM_COMPARE_DECLARATIONS
#include "hip/api.h"

namespace fattn::sim::hip {

// How a value is passed: all pointers alike, and an enumeration as an int.
template <class T>
using Passed = std::conditional_t<std::is_pointer_v<T>, void*,
                                  std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>>;

template <class Result, class... Parameters>
auto shape(Result (*)(Parameters...)) -> Passed<Result> (*)(Passed<Parameters>...);

#define SAME_CALL(name) static_assert(std::is_same_v<decltype(shape(hip::name)), decltype(shape(::name))>)
#define SAME_VALUE(ours, theirs) static_assert(int{ours} == int{theirs})
#define SAME_FIELD(ours, theirs)                                                              \
  static_assert(offsetof(DeviceProperties, ours) == offsetof(hipDeviceProp_tR0600, theirs) && \
                sizeof DeviceProperties::ours == sizeof hipDeviceProp_tR0600::theirs)

SAME_CALL(hipGetErrorName);
SAME_CALL(hipGetErrorString);
SAME_CALL(hipGetLastError);
SAME_CALL(hipPeekAtLastError);
SAME_CALL(hipInit);
SAME_CALL(hipRuntimeGetVersion);
SAME_CALL(hipGetDeviceCount);
SAME_CALL(hipGetDevice);
SAME_CALL(hipSetDevice);
SAME_CALL(hipDeviceGetAttribute);
SAME_CALL(hipGetDevicePropertiesR0600);
SAME_CALL(hipMalloc);
SAME_CALL(hipHostMalloc);
SAME_CALL(hipFree);
SAME_CALL(hipHostFree);
SAME_CALL(hipMemGetInfo);
SAME_CALL(hipMemcpy);
SAME_CALL(hipMemcpyAsync);
SAME_CALL(hipMemsetAsync);
SAME_CALL(hipMemsetD8Async);
SAME_CALL(hipMemset);
SAME_CALL(hipStreamCreateWithFlags);
SAME_CALL(hipStreamCreate);
SAME_CALL(hipStreamDestroy);
SAME_CALL(hipStreamSynchronize);
SAME_CALL(hipStreamQuery);
SAME_CALL(hipDeviceSynchronize);
SAME_CALL(hipEventCreateWithFlags);
SAME_CALL(hipEventCreate);
SAME_CALL(hipEventDestroy);
SAME_CALL(hipEventRecord);
SAME_CALL(hipEventSynchronize);
SAME_CALL(hipEventQuery);
SAME_CALL(hipEventElapsedTime);
SAME_CALL(hipStreamWaitEvent);
SAME_CALL(hipStreamBeginCapture);
SAME_CALL(hipStreamIsCapturing);
SAME_CALL(hipStreamEndCapture);
SAME_CALL(hipGraphInstantiateWithFlags);
SAME_CALL(hipGraphInstantiate);
SAME_CALL(hipGraphLaunch);
SAME_CALL(hipGraphDestroy);
SAME_CALL(hipGraphExecDestroy);
SAME_CALL(hipModuleLoadData);
SAME_CALL(hipModuleUnload);
SAME_CALL(hipModuleGetFunction);
SAME_CALL(hipModuleLaunchKernel);

SAME_VALUE(kSuccess, hipSuccess);
SAME_VALUE(kInvalidValue, hipErrorInvalidValue);
SAME_VALUE(kOutOfMemory, hipErrorOutOfMemory);
SAME_VALUE(kInvalidConfiguration, hipErrorInvalidConfiguration);
SAME_VALUE(kNoDevice, hipErrorNoDevice);
SAME_VALUE(kInvalidDevice, hipErrorInvalidDevice);
SAME_VALUE(kInvalidImage, hipErrorInvalidImage);
SAME_VALUE(kNoBinaryForGpu, hipErrorNoBinaryForGpu);
SAME_VALUE(kInvalidHandle, hipErrorInvalidHandle);
SAME_VALUE(kIllegalState, hipErrorIllegalState);
SAME_VALUE(kNotFound, hipErrorNotFound);
SAME_VALUE(kLaunchFailure, hipErrorLaunchFailure);
SAME_VALUE(kContextIsDestroyed, hipErrorContextIsDestroyed);
SAME_VALUE(kStreamCaptureUnsupported, hipErrorStreamCaptureUnsupported);
SAME_VALUE(kStreamCaptureInvalidated, hipErrorStreamCaptureInvalidated);
SAME_VALUE(kStreamCaptureUnmatched, hipErrorStreamCaptureUnmatched);
SAME_VALUE(kStreamCaptureUnjoined, hipErrorStreamCaptureUnjoined);
SAME_VALUE(kStreamCaptureImplicit, hipErrorStreamCaptureImplicit);
SAME_VALUE(kCapturedEvent, hipErrorCapturedEvent);
SAME_VALUE(kStreamCaptureWrongThread, hipErrorStreamCaptureWrongThread);
SAME_VALUE(kUnknown, hipErrorUnknown);

SAME_VALUE(kL2CacheSize, hipDeviceAttributeL2CacheSize);
SAME_VALUE(kMaxThreadsPerBlock, hipDeviceAttributeMaxThreadsPerBlock);
SAME_VALUE(kMultiprocessorCount, hipDeviceAttributeMultiprocessorCount);
SAME_VALUE(kMaxSharedMemoryPerBlock, hipDeviceAttributeMaxSharedMemoryPerBlock);
SAME_VALUE(kWarpSize, hipDeviceAttributeWarpSize);
#if HIP_VERSION_MAJOR >= 7
SAME_VALUE(kNumberOfXccs, hipDeviceAttributeNumberOfXccs);
#endif
SAME_VALUE(kHostToHost, hipMemcpyHostToHost);
SAME_VALUE(kHostToDevice, hipMemcpyHostToDevice);
SAME_VALUE(kDeviceToHost, hipMemcpyDeviceToHost);
SAME_VALUE(kDeviceToDevice, hipMemcpyDeviceToDevice);
SAME_VALUE(kInferDirection, hipMemcpyDefault);
SAME_VALUE(kCaptureGlobal, hipStreamCaptureModeGlobal);
SAME_VALUE(kCaptureThreadLocal, hipStreamCaptureModeThreadLocal);
SAME_VALUE(kCaptureRelaxed, hipStreamCaptureModeRelaxed);
SAME_VALUE(kCaptureNone, hipStreamCaptureStatusNone);
SAME_VALUE(kCaptureActive, hipStreamCaptureStatusActive);
SAME_VALUE(kCaptureInvalidated, hipStreamCaptureStatusInvalidated);
SAME_VALUE(kStreamNonBlocking, hipStreamNonBlocking);
SAME_VALUE(kEventDisableTiming, hipEventDisableTiming);

static_assert(sizeof(DeviceProperties) == sizeof(hipDeviceProp_tR0600));
SAME_FIELD(name, name);
SAME_FIELD(memory_bytes, totalGlobalMem);
SAME_FIELD(lds_bytes, sharedMemPerBlock);
SAME_FIELD(wave_size, warpSize);
SAME_FIELD(max_threads, maxThreadsPerBlock);
SAME_FIELD(compute_units, multiProcessorCount);
SAME_FIELD(arch, gcnArchName);

}  // namespace fattn::sim::hip
