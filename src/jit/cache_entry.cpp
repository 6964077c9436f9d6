#include "jit/cache_entry.h"

#include <unistd.h>

#include <atomic>
#include <chrono>

#include "base/error.h"

namespace fattn {
namespace {

constexpr std::string_view kMagic("FATTN\0\1\0", 8);
constexpr std::string_view kEntrySuffix = ".fattn", kTemporarySuffix = ".fattn-partial";
constexpr size_t kKeyDigits = 32;

bool is_label(std::string_view text) {
  return !text.empty() && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == text.npos;
}

bool is_name(std::string_view name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return false;
  name.remove_suffix(suffix.size());
  const size_t dash = name.find_last_not_of("0123456789abcdef");
  return dash != name.npos && name[dash] == '-' && name.size() - dash - 1 == kKeyDigits &&
         is_label(name.substr(0, dash));
}

std::string header(std::string_view name, std::string_view payload) {
  const Digest checksum = Digest::of(name).then(payload);
  return std::string(kMagic).append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
}

}  // namespace

std::string entry_name(std::string_view label, Digest key) {
  if (!is_label(label)) fail(FATTN_INTERNAL_ERROR, "'{}' cannot name a cache entry", label);
  return fmt::format("{}-{}{}", label, key.hex(), kEntrySuffix);
}

bool is_entry_name(std::string_view name) { return is_name(name, kEntrySuffix); }

std::string temporary_name(std::string_view entry_name) {
  static std::atomic<int> count = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const Digest unique = Digest::of(fmt::format("{} {} {} {}", entry_name, getpid(), now, count++));
  return fmt::format("new-{}{}", unique.hex(), kTemporarySuffix);
}

bool is_temporary_name(std::string_view name) { return is_name(name, kTemporarySuffix); }

std::string encode_entry(std::string_view name, std::string_view payload) {
  return header(name, payload).append(payload);
}

std::optional<std::string> decode_entry(std::string_view name, std::string_view bytes) {
  constexpr size_t kHeaderSize = kMagic.size() + sizeof(Digest);
  if (bytes.size() < kHeaderSize) return std::nullopt;
  const std::string_view payload = bytes.substr(kHeaderSize);
  if (!bytes.starts_with(header(name, payload))) return std::nullopt;
  return std::string(payload);
}

}  // namespace fattn
