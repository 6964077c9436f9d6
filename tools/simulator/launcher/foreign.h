#pragma once

// Launching a code object that something else built, from its path and a description of its arguments.

#include <cstring>
#include <deque>
#include <memory>
#include <type_traits>

#include "machine/launch.h"

namespace fattn::sim {

// Both throw a Fault that names the file.
std::vector<u8> read_file(const std::string& path);
std::unique_ptr<CodeObject> load_code_object(const std::string& path);

// The kernel of that name, or the only one if the name is empty.
const Kernel& choose_kernel(const CodeObject& object, std::string_view name = "");

// Device memory that starts as poison.
class Buffers {
 public:
  template <class T>
  std::span<T> allocate(size_t count) {
    return {reinterpret_cast<T*>(mappings_.emplace_back(count * sizeof(T), Mapping::Fill::kPoisoned).data()),
            count};
  }
  std::vector<Region> regions() const;

 private:
  std::deque<Mapping> mappings_;
};

// A kernel's argument block. Each value is aligned to its size, and to `spacing` if that is larger.
class ArgumentList {
 public:
  explicit ArgumentList(size_t spacing = 1) : spacing_(spacing) {}

  template <class... T>
  ArgumentList& add(const T&... values) {
    static_assert(((std::is_scalar_v<T>) && ...));
    (append(&values, sizeof values), ...);
    return *this;
  }
  const std::vector<u8>& bytes() const { return bytes_; }

 private:
  void append(const void* value, size_t size);

  size_t spacing_;
  std::vector<u8> bytes_;
};

}  // namespace fattn::sim
