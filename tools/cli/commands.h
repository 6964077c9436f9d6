#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The commands, apart from the parsing of their options. Each returns whether it succeeded, and prints JSON
// instead of text if `json` is set.

namespace fattn::cli {

// An attention layer, as the flags of bench, tune and warmup give it.
struct Layer {
  int64_t heads = 0;
  int64_t kv_heads = 0;  // 0: as `heads`
  int64_t dim = 0;
  int64_t value_dim = 0;  // 0: as `dim`
  bool causal = false;
  std::pair<int64_t, int64_t> window{-1, -1};
  float softcap = 0;
  bool backward = false;
};

struct TimingOptions {
  std::string device;
  std::string workloads_file;
  std::vector<std::string> only;
  Layer layer;
  int64_t batch = 1, length = 0, page = 0;
  bool packed = false;
  std::string dtype = "bf16";
  bool portable = false;
  int repeats = 20;
  std::vector<std::string> candidates{"auto"};
};

struct WarmupOptions {
  std::vector<std::string> targets, manifests, configs, dtypes;
  Layer layer;
  int jobs = 0;  // 0: one a core
};

enum class CacheAction { list, verify, prune, clear };

bool info(bool json);
bool selftest(const std::string& device, bool quick, bool json);
bool bench(const TimingOptions& options, bool json);
bool tune(const TimingOptions& options, bool json);
bool warmup(const WarmupOptions& options, bool json);
bool manage_cache(CacheAction action, std::optional<uint32_t> megabytes, bool json);

}  // namespace fattn::cli
