#pragma once

#include <map>
#include <vector>

#include "cli/workload.h"
#include "harness/oracle.h"

namespace fattn::cli {

// A workload's tensors on a device, filled with normal random values.
class WorkloadData {
 public:
  WorkloadData(fattn_device* device, const Workload& workload);

  std::vector<fattn_tensor> arguments(bool backward) const;

  // Makes the rows that `relative_error` reads NaN, so that an earlier plan's results cannot pass for the
  // next.
  void poison_samples() const;

  // |result - reference| / |reference| over a few whole rows of the output, and of dQ, against float64.
  double relative_error() const;

 private:
  struct Stored {
    harness::Buffer memory;
    fattn_tensor tensor;
  };
  struct Sample {
    int sequence, query, head;
  };

  Stored& add(fattn_role role, fattn_dtype dtype, const std::vector<int64_t>& shape);
  void add_integers(fattn_role role, const std::vector<int>& values, const std::vector<int64_t>& shape);
  void add_rows(fattn_role role, std::vector<int64_t> rows, int64_t heads, int64_t dim, bool is_input);
  int add_page_table();

  // The first element of one head of a row of Q, or of any tensor shaped like it.
  int64_t query_element(const Sample& sample, int64_t dim) const;
  int64_t key_row(int sequence, int64_t key) const;
  harness::Head gather(const Sample& sample) const;
  std::vector<fattn_role> sampled_roles() const;

  fattn_device* device_;
  const Workload& workload_;
  std::vector<int> starts_;  // of each sequence's keys, and then the total
  std::vector<int> pages_;
  std::vector<Sample> samples_;
  std::map<fattn_role, Stored> tensors_;
};

}  // namespace fattn::cli
