#pragma once

#include <functional>

#include "harness/library.h"

namespace fattn::cli {

// The median time of work on a device's default stream: by device events and with a cold L2 cache on a GPU,
// by the host's clock on the CPU.
class Stopwatch {
 public:
  explicit Stopwatch(fattn_device* device);
  double median_seconds(int repeats, const std::function<void()>& work) const;

 private:
  fattn_device* device_;
  harness::Buffer evictor_;
};

}  // namespace fattn::cli
