#include "jit/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <ctime>
#include <memory>

#include "base/error.h"
#include "jit/cache_entry.h"
#include "runtime/environment.h"

namespace fattn {
namespace {

// Readable by all whatever the umask, since one user often warms a cache for another.
constexpr mode_t kFolderMode = 0755, kFileMode = 0644;
constexpr off_t kMaxEntryBytes = off_t{64} << 20;
constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kAbandonedAfter = 600 * kSecond;

// Entries are code that will run, so none may come from another user. Returns the objection, or empty.
std::string distrust(const File& file, struct stat& status) {
  if (fstat(file.descriptor(), &status) != 0) return errno_text(errno);
  const bool ours = status.st_uid == geteuid() || status.st_uid == 0;
  const bool shared = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
  if (ours && !shared) return "";
  struct statvfs mount{};
  if (fstatvfs(file.descriptor(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0) return "";
  if (shared) return "other users can write to it; run chmod go-w on it";
  return fmt::format("it belongs to user {}; give it to root or to this user, or mount it read-only",
                     status.st_uid);
}

void make_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (mkdir(folder.c_str(), kFolderMode) == 0) chmod(folder.c_str(), kFolderMode);
  }
}

std::string configured_folder() {
  if (std::string folder = environment("FATTN_CACHE_DIR"); !folder.empty()) return folder;
  if (const std::string base = environment("XDG_CACHE_HOME"); base.starts_with('/')) return base + "/fattn";
  if (const std::string home = environment("HOME"); home.starts_with('/')) return home + "/.cache/fattn";
  return "";
}

uint64_t configured_limit() {
  const std::string text = environment("FATTN_CACHE_LIMIT_MB");
  if (text.empty()) return DiskCache::kDefaultLimit;
  uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  require(error == std::errc() && *end == '\0' && megabytes > 0,
          "FATTN_CACHE_LIMIT_MB is '{}'; it must be a whole number of mebibytes, 1 or more", text);
  return uint64_t{megabytes} << 20;
}

}  // namespace

DiskCache::DiskCache(std::string folder, uint64_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes) {
  if (folder_.empty()) {
    problem_ = "none of FATTN_CACHE_DIR, XDG_CACHE_HOME and HOME is set";
    return;
  }
  const auto open_folder = [&] { return File(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); };
  File handle = open_folder();
  if (!handle) {
    make_folders(folder_);
    handle = open_folder();
  }
  if (!handle) {
    problem_ = fmt::format("it can be neither opened nor created ({})", errno_text(errno));
    return;
  }
  struct stat status{};
  problem_ = distrust(handle, status);
  if (problem_.empty()) handle_ = std::move(handle);
}

DiskCache DiskCache::from_environment() { return {configured_folder(), configured_limit()}; }

bool DiskCache::writable() const {
  return handle_ && faccessat(handle_.descriptor(), ".", W_OK, AT_EACCESS) == 0;
}

std::optional<std::string> DiskCache::read(const std::string& name) const {
  // O_NONBLOCK, or a FIFO under an entry's name would hang the caller.
  const File file(openat(handle_.descriptor(), name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file || !distrust(file, status).empty()) return std::nullopt;
  if (!S_ISREG(status.st_mode) || status.st_size > kMaxEntryBytes) return std::nullopt;
  const auto bytes = file.read(status.st_size);
  return bytes ? decode_entry(name, *bytes) : std::nullopt;
}

std::optional<std::string> DiskCache::load(const std::string& name) const {
  auto payload = read(name);
  if (payload) utimensat(handle_.descriptor(), name.c_str(), nullptr, 0);
  return payload;
}

std::string DiskCache::store(const std::string& name, std::string_view payload) const {
  if (!handle_) return problem_;
  const int folder = handle_.descriptor();
  const std::string bytes = encode_entry(name, payload), temporary = temporary_name(name);
  File file(openat(folder, temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode));
  if (!file) return errno_text(errno);
  fchmod(file.descriptor(), kFileMode);
  // No fsync: an entry that a power cut leaves short fails its checksum.
  if (!file.write(bytes) || !file.close() || renameat(folder, temporary.c_str(), folder, name.c_str()) != 0) {
    const int error = errno;
    unlinkat(folder, temporary.c_str(), 0);
    return errno_text(error);
  }
  prune(limit_bytes_);
  return "";
}

std::vector<DiskCache::Entry> DiskCache::list(bool (*wanted)(std::string_view name)) const {
  std::vector<Entry> found;
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(
      fdopendir(openat(handle_.descriptor(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  if (!listing) return found;
  while (const dirent* item = readdir(listing.get())) {
    struct stat status{};
    if (!wanted(item->d_name) || fstatat(handle_.descriptor(), item->d_name, &status, 0) != 0) continue;
    found.push_back({item->d_name, static_cast<uint64_t>(status.st_size),
                     status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec});
  }
  std::ranges::sort(found, {}, &Entry::used_ns);
  return found;
}

std::vector<DiskCache::Entry> DiskCache::entries() const { return list(is_entry_name); }

bool DiskCache::remove(const std::string& name) const {
  return unlinkat(handle_.descriptor(), name.c_str(), 0) == 0 || errno == ENOENT;
}

void DiskCache::prune(uint64_t bytes) const {
  for (const Entry& partial : list(is_temporary_name)) {
    if (partial.used_ns < std::time(nullptr) * kSecond - kAbandonedAfter) remove(partial.name);
  }
  const std::vector<Entry> all = entries();
  uint64_t total = 0;
  for (const Entry& entry : all) total += entry.bytes;
  for (const Entry& entry : all) {
    if (total <= bytes) break;
    if (remove(entry.name)) total -= entry.bytes;
  }
}

}  // namespace fattn
