#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "fattn.h"

// Owners for the C ABI's handles. A failed call throws.

namespace fattn::harness {

struct Refusal : std::runtime_error {
  explicit Refusal(fattn_status status) : std::runtime_error(fattn_last_error()), status(status) {}
  fattn_status status;
};

inline void succeed(fattn_status status) {
  if (status != FATTN_OK) throw Refusal(status);
}

struct Release {
  void operator()(fattn_device* device) const { fattn_device_close(device); }
  void operator()(fattn_desc* desc) const { fattn_desc_destroy(desc); }
  void operator()(fattn_plan* plan) const { fattn_plan_destroy(plan); }
};

using Device = std::unique_ptr<fattn_device, Release>;
using Desc = std::unique_ptr<fattn_desc, Release>;
using Plan = std::unique_ptr<fattn_plan, Release>;

Device open_device(const char* name);
bool is_cpu(const fattn_device* device);
Plan make_plan(fattn_device* device, const fattn_desc* desc);

// Device memory of exactly the size asked for, so that a bounds checker sees every overrun.
class Buffer {
 public:
  Buffer() = default;
  Buffer(fattn_device* device, size_t size);

  char* data() const { return data_.get(); }
  size_t size() const { return size_; }
  void write(size_t offset, const void* from, size_t size) const;
  void read(size_t offset, void* to, size_t size) const;
  void poison() const;  // NaN in most floating types, -1 in an integer

 private:
  fattn_device* device_ = nullptr;
  size_t size_ = 0;
  std::shared_ptr<char> data_;
};

using Stream = std::shared_ptr<void>;
Stream make_stream(fattn_device* device);

}  // namespace fattn::harness
