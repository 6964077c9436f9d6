#include <algorithm>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/kernel_batch.h"

namespace fattn::cli {

bool manage_cache(CacheAction action, std::optional<uint32_t> megabytes, bool json) {
  const bool removes = action == CacheAction::prune || action == CacheAction::clear;
  const DiskCache cache = removes ? writable_cache() : DiskCache::from_environment();
  require(cache.problem().empty(), "cannot use the cache folder '{}': {}", cache.folder(), cache.problem());

  const std::vector<DiskCache::Entry> before = cache.entries();
  std::vector<std::string> damaged;
  if (action == CacheAction::verify || action == CacheAction::prune) {
    for (const auto& entry : before) {
      if (!cache.read(entry.name)) damaged.push_back(entry.name);
    }
  }
  if (action == CacheAction::prune) {
    for (const auto& name : damaged) cache.remove(name);
    cache.prune(megabytes ? uint64_t{*megabytes} << 20 : cache.limit_bytes());
  }
  if (action == CacheAction::clear) {
    for (const auto& entry : before) cache.remove(entry.name);
    cache.prune(0);
  }

  const std::vector<DiskCache::Entry> after = removes ? cache.entries() : before;
  const size_t removed = before.size() - std::min(before.size(), after.size());
  uint64_t bytes = 0;
  Json rows = Json::array();
  for (const auto& entry : after) {
    bytes += entry.bytes;
    rows.push_back({{"name", entry.name}, {"bytes", entry.bytes}});
    if (!json && action == CacheAction::list) fmt::print("{:>9}  {}\n", entry.bytes, entry.name);
  }
  if (json) {
    print_json({{"folder", cache.folder()},
                {"bytes", bytes},
                {"entries", rows},
                {"damaged", damaged},
                {"removed", removed}});
  } else {
    for (const auto& name : damaged) fmt::print("damaged: {}\n", name);
    fmt::print("{} entries, {:.1f} MiB in {}{}\n", after.size(), static_cast<double>(bytes) / (1 << 20),
               cache.folder(), removes ? fmt::format("; {} removed", removed) : "");
  }
  return action != CacheAction::verify || damaged.empty();
}

}  // namespace fattn::cli
