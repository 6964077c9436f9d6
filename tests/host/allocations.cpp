#include "host/allocations.h"

#include <cstdlib>
#include <new>

namespace {

thread_local int64_t allocated = 0, freed = 0, until_failure = -1;

}  // namespace

int64_t fattn::allocations::made() { return allocated; }
int64_t fattn::allocations::live() { return allocated - freed; }
void fattn::allocations::fail_after(int64_t count) { until_failure = count; }
bool fattn::allocations::failure_pending() { return until_failure >= 0; }

void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  if (until_failure >= 0 && until_failure-- == 0) return nullptr;
  ++allocated;
  return std::malloc(size);
}

void* operator new(std::size_t size) {
  void* pointer = operator new(size, std::nothrow);
  if (!pointer) throw std::bad_alloc();
  return pointer;
}

void operator delete(void* pointer) noexcept {
  freed += pointer != nullptr;
  std::free(pointer);
}

void operator delete(void* pointer, std::size_t) noexcept { operator delete(pointer); }
