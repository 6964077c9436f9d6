#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/target.h"

namespace fattn {

struct Grid {
  uint32_t x = 1, y = 1, z = 1;
};

// A kernel on one GPU. It stays loaded until the process exits, since graphs outlive plans.
struct Function {
  void* handle = nullptr;
  int threads = 0;
  int dynamic_shared_bytes = 0;
};

// A box of 16-bit elements that Hopper's copy engine moves into 128-byte-swizzled shared memory. Axis 0 is
// contiguous; what lies outside `shape` reads as zero.
struct TensorMapLayout {
  const void* data;
  std::array<uint64_t, 5> shape;
  std::array<uint64_t, 4> byte_strides;  // of axes 1 to 4
  std::array<uint32_t, 5> box;
};

// HIP and CUDA behind one interface. Every call throws Error on failure and leaves the thread's current
// device as it found it.
class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual const Target& target() const = 0;

  // Loading the same `code` again returns the same function.
  virtual Function load(const std::shared_ptr<const std::string>& code, const std::string& entry, int threads,
                        int dynamic_shared_bytes) = 0;

  // `params` is the kernel's one argument, copied during the call. An empty grid launches nothing.
  virtual void launch(const Function& function, Grid grid, const void* params, void* stream) = 0;

  // As `launch`, but where the card can, the kernel starts while the one before it still runs. It must call
  // await_previous_kernel().
  virtual void launch_early(const Function& function, Grid grid, const void* params, void* stream) {
    launch(function, grid, params, stream);
  }

  // Asynchronous, and fit for graph capture.
  virtual void fill_zero(void* pointer, size_t size, void* stream) = 0;

  // Writes 128 bytes at `map`, which is aligned to 64.
  virtual void encode_tensor_map(void* map, const TensorMapLayout& layout) = 0;
};

}  // namespace fattn
