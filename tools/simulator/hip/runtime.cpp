// Errors, devices and the frame around every call.

#include "hip/runtime.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "isa/syntax.h"

namespace fattn::sim::hip {
namespace {

thread_local Error last_error = kSuccess;

struct Description {
  Error error;
  const char* name;
  const char* text;
};

constexpr Description kErrors[] = {
    {kSuccess, "hipSuccess", "no error"},
    {kInvalidValue, "hipErrorInvalidValue", "invalid argument"},
    {kOutOfMemory, "hipErrorOutOfMemory", "out of memory"},
    {kInvalidConfiguration, "hipErrorInvalidConfiguration", "invalid configuration argument"},
    {kNoDevice, "hipErrorNoDevice", "no ROCm-capable device is detected"},
    {kInvalidDevice, "hipErrorInvalidDevice", "invalid device ordinal"},
    {kInvalidImage, "hipErrorInvalidImage", "device kernel image is invalid"},
    {kNoBinaryForGpu, "hipErrorNoBinaryForGpu", "no kernel image is available for execution on the device"},
    {kInvalidHandle, "hipErrorInvalidHandle", "invalid resource handle"},
    {kIllegalState, "hipErrorIllegalState", "the operation cannot be performed in the present state"},
    {kNotFound, "hipErrorNotFound", "named symbol not found"},
    {kLaunchFailure, "hipErrorLaunchFailure", "unspecified launch failure"},
    {kContextIsDestroyed, "hipErrorContextIsDestroyed", "context is destroyed"},
    {kStreamCaptureUnsupported, "hipErrorStreamCaptureUnsupported",
     "operation not permitted when stream is capturing"},
    {kStreamCaptureInvalidated, "hipErrorStreamCaptureInvalidated",
     "an earlier error invalidated the capture"},
    {kStreamCaptureUnmatched, "hipErrorStreamCaptureUnmatched", "the capture did not begin in this stream"},
    {kStreamCaptureUnjoined, "hipErrorStreamCaptureUnjoined", "capturing stream has unjoined work"},
    {kStreamCaptureImplicit, "hipErrorStreamCaptureImplicit",
     "the null stream would depend on a capturing stream"},
    {kCapturedEvent, "hipErrorCapturedEvent", "the event was last recorded in a capturing stream"},
    {kStreamCaptureWrongThread, "hipErrorStreamCaptureWrongThread", "another thread began the capture"},
    {kUnknown, "hipErrorUnknown", "unknown error"},
};

const Description& describe(Error error) {
  for (const Description& description : kErrors) {
    if (description.error == error) return description;
  }
  return describe(kUnknown);
}

// Keeps the listed devices, up to the first entry that names none.
void keep_visible(std::vector<Device>& devices, const char* list) {
  if (list == nullptr) return;
  std::vector<Device> visible;
  for (const std::string_view word : split_words(list)) {
    size_t index = 0;
    while (index < devices.size() && std::to_string(index) != word) ++index;
    if (index == devices.size()) break;
    visible.push_back(devices[index]);
  }
  devices = visible;
}

const Device& device_at(const Runtime& runtime, int index) {
  require(index >= 0 && index < std::ssize(runtime.devices), kInvalidDevice);
  return runtime.devices[index];
}

int attribute_of(const Runtime& runtime, const Device& device, Attribute attribute) {
  switch (attribute) {
    case kL2CacheSize: return device.target->l2_mebibytes << 20;
    case kMaxThreadsPerBlock: return 1024;
    case kMultiprocessorCount: return device.compute_units;
    case kMaxSharedMemoryPerBlock: return static_cast<int>(device.target->lds_bytes());
    case kWarpSize: return device.target->wave_size();
    case kNumberOfXccs: require(runtime.hip_major >= 7); return device.target->dies();
  }
  throw Refusal{kInvalidValue};
}

[[noreturn]] void stop(const Fault& fault) {
  std::fprintf(stderr, "fattn simulator: %s\n", fault.what());
  std::abort();
}

}  // namespace

Runtime::Runtime()
    : options(Options::from_environment()),
      hip_major(static_cast<int>(environment_number("FATTN_SIM_ROCM", 6).value_or(7))) {
  const char* arches = std::getenv("FATTN_SIM_ARCH");
  if (arches == nullptr) fail("FATTN_SIM_ARCH is not set: start the program with tools/simulate");
  for (const std::string_view arch : split_words(arches)) {
    const Target& target = find_target(arch);
    const u64 units = environment_number("FATTN_SIM_COMPUTE_UNITS", 1).value_or(target.compute_units);
    const u64 memory = environment_number("FATTN_SIM_MEMORY_MIB", 1).value_or(192 << 10) << 20;
    devices.push_back({std::string(arch), &target, static_cast<int>(units), memory});
  }
  keep_visible(devices, std::getenv("ROCR_VISIBLE_DEVICES"));
  keep_visible(devices, std::getenv("HIP_VISIBLE_DEVICES"));
  for (int index = 0; index < std::ssize(devices); ++index) {
    devices[index].null_stream = std::make_shared<Stream>(Stream{.device = index});
  }
}

// Never destroyed: programs free memory from their own static destructors.
Runtime& runtime() try {
  static Runtime& instance = *new Runtime;
  return instance;
} catch (const Fault& setting) {
  std::fprintf(stderr, "fattn simulator: %s\n", setting.what());
  std::_Exit(2);
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

Error call(const std::function<void(Runtime&)>& body) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  try {
    static const u64 failing_call = environment_number("FATTN_SIM_FAIL_CALL", 1).value_or(0);
    static u64 calls = 0;
    require(++calls != failing_call, kUnknown);
    require(!runtime().devices.empty(), kNoDevice);
    body(runtime());
    // HIP 7 keeps an error until it is read.
    if (runtime().hip_major < 7) last_error = kSuccess;
    return kSuccess;
  } catch (const Refusal& refusal) {
    return last_error = refusal.error;
  } catch (const std::bad_alloc&) {
    return last_error = kOutOfMemory;
  } catch (const Fault& fault) {
    stop(fault);
  }
}

const char* hipGetErrorName(Error error) { return describe(error).name; }
const char* hipGetErrorString(Error error) { return describe(error).text; }
Error hipGetLastError() { return std::exchange(last_error, kSuccess); }
Error hipPeekAtLastError() { return last_error; }

Error hipInit(unsigned flags) {
  return call([&](Runtime&) { require(flags == 0); });
}

// Needs no device.
Error hipRuntimeGetVersion(int* version) {
  if (version == nullptr) return last_error = kInvalidValue;
  *version = runtime().hip_major < 7 ? 60300000 : 70200000;
  return kSuccess;
}

Error hipGetDeviceCount(int* count) {
  if (count != nullptr) *count = 0;
  return call([&](Runtime& runtime) {
    require(count != nullptr);
    *count = static_cast<int>(runtime.devices.size());
  });
}

Error hipGetDevice(int* index) {
  return call([&](Runtime&) {
    require(index != nullptr);
    *index = current_device();
  });
}

Error hipSetDevice(int index) {
  return call([&](Runtime& runtime) {
    device_at(runtime, index);
    current_device() = index;
  });
}

Error hipDeviceGetAttribute(int* value, Attribute attribute, int index) {
  return call([&](Runtime& runtime) {
    require(value != nullptr);
    *value = attribute_of(runtime, device_at(runtime, index), attribute);
  });
}

Error hipGetDevicePropertiesR0600(DeviceProperties* properties, int index) {
  return call([&](Runtime& runtime) {
    require(properties != nullptr);
    const Device& device = device_at(runtime, index);
    *properties = {.memory_bytes = device.memory_bytes,
                   .lds_bytes = device.target->lds_bytes(),
                   .wave_size = device.target->wave_size(),
                   .max_threads = 1024,
                   .compute_units = device.compute_units};
    fmt::format("Simulated {}; {}", device.target->processor, runtime.clock.notice(device.card()))
        .copy(properties->name, sizeof properties->name - 1);
    device.arch.copy(properties->arch, sizeof properties->arch - 1);
  });
}

}  // namespace fattn::sim::hip
