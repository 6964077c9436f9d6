#include "machine/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <vector>

namespace fattn::sim {
namespace {

constexpr size_t kGap = size_t{1} << 20;
constexpr size_t kPoisonFileBytes = size_t{8} << 20;
constexpr int kLazy = MAP_PRIVATE | MAP_NORESERVE;

// Every allocation is a copy-on-write view of this file, repeated.
int poison_file() {
  static const int file = [] {
    const int created = memfd_create("fattn-sim-poison", MFD_CLOEXEC);
    const std::vector<u32> block(16384, kPoison);
    const size_t bytes = block.size() * sizeof(u32);
    for (size_t at = 0; at < kPoisonFileBytes; at += bytes) {
      if (write(created, block.data(), bytes) != static_cast<ssize_t>(bytes)) throw std::bad_alloc();
    }
    return created;
  }();
  return file;
}

}  // namespace

Mapping::Mapping(size_t size, Fill fill)
    : data_(
          static_cast<u8*>(mmap(nullptr, size + kGap, PROT_READ | PROT_WRITE, kLazy | MAP_ANONYMOUS, -1, 0))),
      size_(size) {
  if (data_ == MAP_FAILED) throw std::bad_alloc();
  for (size_t at = 0; fill == Fill::kPoisoned && at < size; at += kPoisonFileBytes) {
    const size_t bytes = std::min(kPoisonFileBytes, size - at);
    if (mmap(data_ + at, bytes, PROT_READ | PROT_WRITE, kLazy | MAP_FIXED, poison_file(), 0) == MAP_FAILED) {
      munmap(data_, size_ + kGap);
      throw std::bad_alloc();
    }
  }
  madvise(data_, size, MADV_DONTDUMP);
  madvise(data_, size, MADV_NOHUGEPAGE);
}

Mapping::~Mapping() { munmap(data_, size_ + kGap); }

}  // namespace fattn::sim
