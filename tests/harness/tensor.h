#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/library.h"

namespace fattn::harness {

using Index = std::array<int64_t, FATTN_MAX_RANK>;

// How a tensor lies in memory. The default is contiguous. Distances count elements.
struct Layout {
  std::string order;       // axes from the outermost, such as "0213"
  int gap = 0;             // after each innermost row
  int offset = 0;          // before the first element
  int step = 1;            // between the elements of the innermost row
  std::string reversed;    // axes with a negative stride
  std::string repeated;    // axes with stride 0
  int64_t far_stride = 0;  // of the outermost axis on the device. What lies between is never copied
};

// A tensor with an image on the host and one on the device. It starts as poison, gaps included.
class Tensor {
 public:
  // A packed tensor has a first axis of size 1 that the library is not shown, so it is indexed as a padded
  // one.
  Tensor(fattn_dtype dtype, const std::vector<int64_t>& shape, const Layout& layout = {},
         bool packed = false);

  // A second tensor of this shape in the same memory, in the gaps between this one's rows.
  Tensor neighbour() const;

  fattn_dtype dtype() const { return dtype_; }
  int64_t extent(int axis) const { return shape_.at(axis); }
  int64_t size() const;

  // Elements are numbered in row-major order. An axis of size 1 ignores its index.
  int64_t number_of(const Index& index) const;
  Index index_of(int64_t number) const;
  std::string to_string(const Index& index) const;

  uint64_t bits(const Index& index) const;
  void set_bits(const Index& index, uint64_t bits);
  double get(const Index& index) const;
  void set(const Index& index, double value);
  void fill(const std::function<double(const Index&)>& value);
  void poison(bool with_infinity = false);
  std::vector<uint64_t> all_bits() const;

  // The address stays the same from the first upload on.
  void upload(fattn_device* device);
  void download();
  fattn_tensor on_device(fattn_role role) const;
  fattn_tensor on_host(fattn_role role) const;

  // Tells whether the element has changed since the upload, and excuses it from stray_writes.
  bool accept_write(const Index& index);
  // Describes the bytes that changed with no excuse; empty if there are none.
  std::string stray_writes() const;

 private:
  struct Memory {
    std::vector<unsigned char> current, uploaded;
    Buffer buffer;
    size_t slabs = 1, far_bytes = 0;
  };

  size_t byte_offset(const Index& index) const;

  fattn_dtype dtype_;
  int element_size_, rank_, outermost_;
  bool packed_;
  Index shape_{1, 1, 1, 1, 1}, strides_{};
  int64_t origin_;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
};

}  // namespace fattn::harness
