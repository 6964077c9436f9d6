#include "harness/library.h"

#include <string_view>
#include <vector>

namespace fattn::harness {

Device open_device(const char* name) {
  fattn_device* device = nullptr;
  succeed(fattn_device_open(name, &device));
  return Device(device);
}

bool is_cpu(const fattn_device* device) { return std::string_view(fattn_device_name(device)) == "cpu"; }

Plan make_plan(fattn_device* device, const fattn_desc* desc) {
  fattn_plan* plan = nullptr;
  succeed(fattn_plan_create(device, desc, &plan));
  return Plan(plan);
}

Buffer::Buffer(fattn_device* device, size_t size) : device_(device), size_(size) {
  if (size == 0) return;
  void* data = nullptr;
  succeed(fattn_malloc(device, size, &data));
  data_.reset(static_cast<char*>(data), [device](char* pointer) { fattn_free(device, pointer); });
}

void Buffer::write(size_t offset, const void* from, size_t size) const {
  if (size > 0) succeed(fattn_copy_to_device(device_, data() + offset, from, size, nullptr));
}

void Buffer::read(size_t offset, void* to, size_t size) const {
  if (size > 0) succeed(fattn_copy_to_host(device_, to, data() + offset, size, nullptr));
}

void Buffer::poison() const { write(0, std::vector<unsigned char>(size_, 0xFF).data(), size_); }

Stream make_stream(fattn_device* device) {
  void* stream = nullptr;
  succeed(fattn_stream_create(device, &stream));
  return {stream, [device](void* handle) { fattn_stream_destroy(device, handle); }};
}

}  // namespace fattn::harness
