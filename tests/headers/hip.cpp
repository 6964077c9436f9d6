// Compiles only if our declarations agree with HIP's real headers.
#include <hip/hip_runtime_api.h>

#include "runtime/driver.h"
#include "runtime/hip_api.h"

namespace fattn::hip {

static_assert(kErrorNoDevice == hipErrorNoDevice);
static_assert(kErrorOutOfMemory == hipErrorOutOfMemory);
static_assert(kStreamNonBlocking == hipStreamNonBlocking);
static_assert(kAttributeL2Bytes == hipDeviceAttributeL2CacheSize);
static_assert(kAttributeComputeUnits == hipDeviceAttributeMultiprocessorCount);
static_assert(kCopyInferDirection == hipMemcpyDefault);
static_assert(sizeof(DeviceProperties) >= sizeof(hipDeviceProp_tR0600));
static_assert(offsetof(DeviceProperties, name) == offsetof(hipDeviceProp_tR0600, name));
static_assert(offsetof(DeviceProperties, memory_bytes) == offsetof(hipDeviceProp_tR0600, totalGlobalMem));
static_assert(offsetof(DeviceProperties, arch) == offsetof(hipDeviceProp_tR0600, gcnArchName));

}  // namespace fattn::hip
