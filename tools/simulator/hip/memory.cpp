#include <cstring>

#include "hip/runtime.h"

namespace fattn::sim::hip {
namespace {

// The allocation that the pointer lies in, or null for pageable memory. Refuses a range that leaves it.
const Allocation* allocation_of(const Runtime& runtime, const void* pointer, size_t bytes) {
  require(pointer != nullptr);
  const auto address = reinterpret_cast<u64>(pointer);
  auto found = runtime.allocations.upper_bound(address);
  if (found == runtime.allocations.begin()) return nullptr;
  const Region region = (--found)->second.mapping->region();
  if (!region.holds(address, 0)) return nullptr;
  require(region.holds(address, bytes));
  return &found->second;
}

void allocate(Runtime& runtime, void** pointer, size_t bytes, int device) {
  require(pointer != nullptr);
  *pointer = nullptr;
  runtime.forbid_during_capture();
  if (bytes == 0) return;
  Device& owner = runtime.devices[device < 0 ? current_device() : device];
  require(bytes <= owner.memory_bytes - owner.allocated, kOutOfMemory);
  const auto mapping = std::make_shared<Mapping>(bytes, Mapping::Fill::kPoisoned);
  if (device >= 0) owner.allocated += bytes;
  runtime.allocations.emplace(mapping->region().base, Allocation{device, mapping});
  *pointer = mapping->data();
}

void release(Runtime& runtime, void* pointer) {
  runtime.forbid_during_capture();
  if (pointer == nullptr) return;
  const auto found = runtime.allocations.find(reinterpret_cast<u64>(pointer));
  require(found != runtime.allocations.end());
  const int device = found->second.device;
  runtime.synchronize_device(device < 0 ? current_device() : device);
  if (device >= 0) runtime.devices[device].allocated -= found->second.mapping->size();
  runtime.allocations.erase(found);
}

// A graph may outlive the memory that it names.
std::weak_ptr<Mapping> watch(const Allocation* allocation) {
  static const auto& pageable =
      *new std::shared_ptr<Mapping>(std::make_shared<Mapping>(0, Mapping::Fill::kZeros));
  return allocation != nullptr ? allocation->mapping : pageable;
}

void copy(Runtime& runtime, void* to, const void* from, size_t bytes, CopyKind kind, Stream* stream,
          bool waits) {
  require(kind >= kHostToHost && kind <= kInferDirection);
  if (bytes == 0) return;
  const Allocation* target = allocation_of(runtime, to, bytes);
  const Allocation* source = allocation_of(runtime, from, bytes);
  const timing::Card card = runtime.devices[runtime.stream(stream)->device].card();
  runtime.submit(stream, [=, &runtime, target = watch(target), source = watch(source)] {
    if (target.expired() || source.expired()) fail("a copy names memory that has been freed");
    std::memmove(to, from, bytes);
    runtime.clock.forget();
    return timing::streaming_seconds(card, 2 * bytes);
  });
  // A copy to or from pageable memory is finished when the call returns.
  const bool pageable = target == nullptr || source == nullptr;
  if ((waits || pageable) && !runtime.stream(stream)->capture) runtime.synchronize(stream);
}

void fill(Runtime& runtime, void* to, int value, size_t bytes, Stream* stream) {
  if (bytes == 0) return;
  const Allocation* target = allocation_of(runtime, to, bytes);
  require(target != nullptr);
  const timing::Card card = runtime.devices[runtime.stream(stream)->device].card();
  runtime.submit(stream, [=, target = watch(target)] {
    if (target.expired()) fail("a memset names memory that has been freed");
    std::memset(to, value, bytes);
    return timing::streaming_seconds(card, bytes);
  });
}

}  // namespace

Error hipMalloc(void** pointer, size_t bytes) {
  return call([&](Runtime& runtime) { allocate(runtime, pointer, bytes, current_device()); });
}

Error hipHostMalloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return call([&](Runtime& runtime) { allocate(runtime, pointer, bytes, -1); });
}

Error hipFree(void* pointer) {
  return call([&](Runtime& runtime) { release(runtime, pointer); });
}

Error hipHostFree(void* pointer) { return hipFree(pointer); }

Error hipMemGetInfo(size_t* free, size_t* total) {
  return call([&](Runtime& runtime) {
    const Device& device = runtime.devices[current_device()];
    if (free != nullptr) *free = device.memory_bytes - device.allocated;
    if (total != nullptr) *total = device.memory_bytes;
  });
}

Error hipMemcpy(void* to, const void* from, size_t bytes, CopyKind kind) {
  return call([&](Runtime& runtime) { copy(runtime, to, from, bytes, kind, nullptr, true); });
}

Error hipMemcpyAsync(void* to, const void* from, size_t bytes, CopyKind kind, Stream* stream) {
  return call([&](Runtime& runtime) { copy(runtime, to, from, bytes, kind, stream, false); });
}

Error hipMemsetAsync(void* to, int value, size_t bytes, Stream* stream) {
  return call([&](Runtime& runtime) { fill(runtime, to, value, bytes, stream); });
}

Error hipMemsetD8Async(void* to, unsigned char value, size_t bytes, Stream* stream) {
  return hipMemsetAsync(to, value, bytes, stream);
}

Error hipMemset(void* to, int value, size_t bytes) { return hipMemsetAsync(to, value, bytes, nullptr); }

}  // namespace fattn::sim::hip
