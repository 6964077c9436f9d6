#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace fattn {

// An open file descriptor, or -1.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File() { close(); }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  // These leave the reason for a failure in errno.
  std::optional<std::string> read(size_t size) const;  // fewer bytes at the end of the file
  bool write(std::string_view bytes) const;
  bool close();  // a network file system may report a failed write only here

 private:
  int descriptor_;
};

}  // namespace fattn
