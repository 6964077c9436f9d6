#pragma once

#include <cstddef>

#include "isa/types.h"

namespace fattn::sim {

// Memory that a kernel may touch. Device addresses are host addresses.
struct Region {
  u64 base = 0, size = 0;
  bool writable = true;

  bool holds(u64 address, u64 bytes) const {
    return address - base <= size && bytes <= size - (address - base);
  }
};

// Address space that costs memory only for the pages written to, followed by a gap that belongs to nobody.
class Mapping {
 public:
  enum class Fill : u8 { kZeros, kPoisoned };

  // Throws std::bad_alloc.
  Mapping(size_t size, Fill fill);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  u8* data() const { return data_; }
  size_t size() const { return size_; }
  Region region() const { return {reinterpret_cast<u64>(data_), size_}; }

 private:
  u8* data_;
  size_t size_;
};

inline u8* host_pointer(u64 address) {
  return reinterpret_cast<u8*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace fattn::sim
