#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/file.h"

namespace fattn {

// A folder of checksummed entries that any number of processes share without a lock: an entry appears by
// rename, and whatever cannot be read back whole is a miss. No fault of the folder throws.
class DiskCache {
 public:
  struct Entry {
    std::string name;
    uint64_t bytes;
    int64_t used_ns;  // since the epoch
  };

  static constexpr uint64_t kDefaultLimit = uint64_t{1} << 30;

  // Creates the folder if it can.
  DiskCache(std::string folder, uint64_t limit_bytes);

  // By FATTN_CACHE_DIR, XDG_CACHE_HOME or HOME, and FATTN_CACHE_LIMIT_MB. Throws if the limit is no number.
  static DiskCache from_environment();

  const std::string& folder() const { return folder_; }
  uint64_t limit_bytes() const { return limit_bytes_; }
  const std::string& problem() const { return problem_; }  // why the folder is not used, or empty
  bool writable() const;

  std::optional<std::string> read(const std::string& name) const;
  std::optional<std::string> load(const std::string& name) const;  // reads, and marks the entry as used

  // Returns why the entry was not stored, or empty.
  std::string store(const std::string& name, std::string_view payload) const;

  std::vector<Entry> entries() const;  // least recently used first
  bool remove(const std::string& name) const;

  // Removes abandoned partial files, then the least recently used entries until the rest fit in `bytes`.
  void prune(uint64_t bytes) const;

 private:
  std::vector<Entry> list(bool (*wanted)(std::string_view name)) const;

  std::string folder_, problem_;
  uint64_t limit_bytes_;
  File handle_;  // every access goes through it, so the folder that was checked is the one that is used
};

}  // namespace fattn
