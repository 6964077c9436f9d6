#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"
#include "harness/library.h"

namespace fattn::cli {

harness::Desc describe_layer(const Layer& layer, fattn_dtype dtype);

// One call to time.
struct Workload {
  std::string name;
  Layer layer;
  fattn_dtype dtype;
  std::vector<int> lengths;  // the keys of each sequence, and its queries unless it is paged
  bool packed = false;
  int64_t page = 0;  // if not 0: one query a sequence, over a paged cache
  bool portable = false;

  int queries(int sequence) const { return page > 0 ? 1 : lengths[sequence]; }
  int64_t total_keys() const;
  int64_t total_queries() const { return page > 0 ? std::ssize(lengths) : total_keys(); }
  int longest() const;

  // The first key that a query sees, and one past the last.
  std::pair<int64_t, int64_t> visible(int sequence, int query) const;

  // Two products forward and five backward, over the visible scores alone.
  double flops() const;
  // Every input read once and every result written once.
  double bytes() const;

  harness::Desc describe(int candidate) const;
};

// The chosen rows of the workloads file, or the one that the flags give.
std::vector<Workload> chosen_workloads(const TimingOptions& options);

}  // namespace fattn::cli
