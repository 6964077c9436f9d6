#include "jit/file.h"

#include <unistd.h>

#include <cerrno>

namespace fattn {

std::optional<std::string> File::read(size_t size) const {
  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, bytes.data() + done, size - done));
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    done += count;
  }
  bytes.resize(done);
  return bytes;
}

bool File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

bool File::close() { return descriptor_ < 0 || ::close(std::exchange(descriptor_, -1)) == 0; }

}  // namespace fattn
