#include <cstdlib>
#include <cstring>

#include "api/handles.h"
#include "runtime/card.h"

namespace fattn {
namespace {

constexpr size_t kAlignment = 256;

// Null for the CPU.
Card* card_of(fattn_device* device) {
  require(!argument(device, "device").is_only_a_target(),
          "device {} is only a compilation target, with no memory or streams; use fattn_device_open",
          device->name);
  return device->card;
}

void* allocate_on_host(size_t size) {
  void* pointer = nullptr;
  if (size > PTRDIFF_MAX || posix_memalign(&pointer, kAlignment, size) != 0) {
    fail(FATTN_OUT_OF_MEMORY, "allocating {} bytes of host memory failed", size);
  }
  return pointer;
}

fattn_status copy(fattn_device* device, void* to, const void* from, size_t size, void* stream) {
  return guarded([&] {
    Card* card = card_of(device);
    if (size == 0) return;
    require(to && from, "`{}` is NULL in a copy of {} bytes", to ? "from" : "to", size);
    if (card) return card->copy(to, from, size, stream);
    std::memmove(to, from, size);
  });
}

}  // namespace
}  // namespace fattn

using namespace fattn;

fattn_status fattn_malloc(fattn_device* device, size_t size, void** pointer) {
  return guarded([&] {
    void*& allocated = result(pointer, "pointer");
    Card* card = card_of(device);
    if (size > 0) allocated = card ? card->allocate(size) : allocate_on_host(size);
  });
}

fattn_status fattn_free(fattn_device* device, void* pointer) {
  return guarded([&] {
    Card* card = card_of(device);
    if (card && pointer) return card->free(pointer);
    std::free(pointer);
  });
}

fattn_status fattn_copy_to_device(fattn_device* device, void* to, const void* from, size_t size,
                                  void* stream) {
  return copy(device, to, from, size, stream);
}

fattn_status fattn_copy_to_host(fattn_device* device, void* to, const void* from, size_t size, void* stream) {
  return copy(device, to, from, size, stream);
}

fattn_status fattn_stream_create(fattn_device* device, void** stream) {
  return guarded([&] {
    void*& created = result(stream, "stream");
    if (Card* card = card_of(device)) created = card->create_stream();
  });
}

fattn_status fattn_stream_destroy(fattn_device* device, void* stream) {
  return guarded([&] {
    if (Card* card = card_of(device); card && stream) card->destroy_stream(stream);
  });
}

fattn_status fattn_stream_synchronize(fattn_device* device, void* stream) {
  return guarded([&] {
    if (Card* card = card_of(device)) card->synchronize(stream);
  });
}
