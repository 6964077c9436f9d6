#include "cli/workload_data.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "harness/random.h"
#include "harness/roles.h"

namespace fattn::cli {
namespace {

using harness::size_of;

constexpr int kSamples = 6;

// Gigabytes of inputs repeat one short sequence, which the host keeps for the reference. Its length is prime,
// so no two nearby rows are alike, and each tensor starts at its own place in it.
class Noise {
 public:
  static const Noise& of(fattn_dtype dtype) {
    static std::map<fattn_dtype, Noise> known;
    return known.try_emplace(dtype, dtype).first->second;
  }

  explicit Noise(fattn_dtype dtype) : size_(size_of(dtype)), values_(kPeriod), bytes_(kPeriod * size_) {
    harness::Random random({1});
    for (size_t i = 0; i < kPeriod; ++i) {
      const uint64_t bits = harness::encode(dtype, random.normal());
      values_[i] = harness::decode(dtype, bits);
      std::memcpy(&bytes_[i * size_], &bits, size_);
    }
  }

  void fill(const harness::Buffer& memory, fattn_role role) const {
    for (size_t done = 0, from = start(role) * size_; done < memory.size(); from = 0) {
      const size_t count = std::min(bytes_.size() - from, memory.size() - done);
      memory.write(done, &bytes_[from], count);
      done += count;
    }
  }

  void copy(fattn_role role, int64_t element, int count, double* to) const {
    for (int i = 0; i < count; ++i) to[i] = values_[(start(role) + element + i) % kPeriod];
  }

 private:
  static constexpr size_t kPeriod = 1'048'573;
  static size_t start(fattn_role role) { return role * size_t{300'007} % kPeriod; }

  size_t size_;
  std::vector<double> values_;
  std::vector<char> bytes_;
};

}  // namespace

WorkloadData::WorkloadData(fattn_device* device, const Workload& workload)
    : device_(device), workload_(workload) {
  const Layer& layer = workload.layer;
  const int64_t batch = std::ssize(workload.lengths);
  starts_.resize(batch + 1);
  std::vector<int64_t> queries{batch, workload.queries(0)}, keys{batch, workload.longest()};
  if (workload.page > 0) {
    keys = {add_page_table(), workload.page};
    add_integers(FATTN_SEQUSED_K, workload.lengths, {batch});
  } else {
    std::partial_sum(workload.lengths.begin(), workload.lengths.end(), starts_.begin() + 1);
  }
  if (workload.packed) {
    queries = keys = {workload.total_keys()};
    add_integers(FATTN_CU_SEQLENS_Q, starts_, {batch + 1});
    add_integers(FATTN_CU_SEQLENS_K, starts_, {batch + 1});
  }
  add_rows(FATTN_Q, queries, layer.heads, layer.dim, true);
  add_rows(FATTN_K, keys, layer.kv_heads, layer.dim, true);
  add_rows(FATTN_V, keys, layer.kv_heads, layer.value_dim, true);
  add_rows(FATTN_OUT, queries, layer.heads, layer.value_dim, false);
  if (layer.backward) {
    add_rows(FATTN_DOUT, queries, layer.heads, layer.value_dim, true);
    add_rows(FATTN_DQ, queries, layer.heads, layer.dim, false);
    add_rows(FATTN_DK, keys, layer.kv_heads, layer.dim, false);
    add_rows(FATTN_DV, keys, layer.kv_heads, layer.value_dim, false);
    queries.insert(queries.end() - 1, layer.heads);
    add(FATTN_LSE, FATTN_F32, queries);
  }

  harness::Random random({2});
  for (int i = 0; i < kSamples; ++i) {
    const int sequence = random.between(0, static_cast<int>(batch) - 1);
    samples_.push_back({sequence, random.between(0, workload.queries(sequence) - 1),
                        random.between(0, static_cast<int>(layer.heads) - 1)});
  }
}

WorkloadData::Stored& WorkloadData::add(fattn_role role, fattn_dtype dtype,
                                        const std::vector<int64_t>& shape) {
  fattn_tensor tensor{.role = role, .dtype = dtype, .rank = std::ssize(shape)};
  int64_t elements = 1;
  for (auto axis = tensor.rank; axis-- > 0;) {
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = elements;
    elements *= shape[axis];
  }
  const harness::Buffer memory(device_, elements * size_of(dtype));
  tensor.data = memory.data();
  return tensors_[role] = {memory, tensor};
}

void WorkloadData::add_integers(fattn_role role, const std::vector<int>& values,
                                const std::vector<int64_t>& shape) {
  add(role, FATTN_I32, shape).memory.write(0, values.data(), values.size() * sizeof(int));
}

void WorkloadData::add_rows(fattn_role role, std::vector<int64_t> rows, int64_t heads, int64_t dim,
                            bool is_input) {
  rows.insert(rows.end(), {heads, dim});
  const Stored& stored = add(role, workload_.dtype, rows);
  if (is_input) Noise::of(workload_.dtype).fill(stored.memory, role);
}

// Pages are dealt in random order, as in a server that has run for a while. Returns their number.
int WorkloadData::add_page_table() {
  const auto pages_for = [&](int length) {
    return static_cast<int>((length + workload_.page - 1) / workload_.page);
  };
  const int64_t batch = std::ssize(workload_.lengths), width = pages_for(workload_.longest());
  int count = 0;
  for (const int length : workload_.lengths) count += pages_for(length);
  const std::vector<int> order = harness::Random({3}).permutation(count);
  pages_.resize(batch * width);
  for (int64_t sequence = 0, dealt = 0; sequence < batch; ++sequence) {
    const int needed = pages_for(workload_.lengths[sequence]);
    std::copy_n(order.begin() + dealt, needed, pages_.begin() + sequence * width);
    dealt += needed;
  }
  add_integers(FATTN_PAGE_TABLE, pages_, {batch, width});
  return count;
}

std::vector<fattn_tensor> WorkloadData::arguments(bool backward) const {
  std::vector<fattn_tensor> arguments;
  for (const auto& [role, stored] : tensors_) {
    if (backward || !harness::is_gradient(role)) arguments.push_back(stored.tensor);
  }
  return arguments;
}

int64_t WorkloadData::query_element(const Sample& sample, int64_t dim) const {
  const int64_t row = workload_.page > 0 ? sample.sequence : starts_[sample.sequence] + sample.query;
  return (row * workload_.layer.heads + sample.head) * dim;
}

int64_t WorkloadData::key_row(int sequence, int64_t key) const {
  const int64_t page = workload_.page, width = std::ssize(pages_) / std::ssize(workload_.lengths);
  return page > 0 ? pages_[sequence * width + key / page] * page + key % page : starts_[sequence] + key;
}

harness::Head WorkloadData::gather(const Sample& sample) const {
  const Layer& layer = workload_.layer;
  const Noise& noise = Noise::of(workload_.dtype);
  const auto [first, end] = workload_.visible(sample.sequence, sample.query);
  const int keys = static_cast<int>(end - first), dim = static_cast<int>(layer.dim),
            value_dim = static_cast<int>(layer.value_dim);
  harness::Head head{.q = {1, dim},
                     .k = {keys, dim},
                     .v = {keys, value_dim},
                     .addend = {1, keys},
                     .scale = 1 / std::sqrt(dim),
                     .softcap = layer.softcap};
  noise.copy(FATTN_Q, query_element(sample, dim), dim, head.q[0]);
  for (int key = 0; key < keys; ++key) {
    const int64_t row =
        key_row(sample.sequence, first + key) * layer.kv_heads + sample.head * layer.kv_heads / layer.heads;
    noise.copy(FATTN_K, row * dim, dim, head.k[key]);
    noise.copy(FATTN_V, row * value_dim, value_dim, head.v[key]);
  }
  if (layer.backward) {
    head.dout = {1, value_dim};
    head.dlse = {0};
    noise.copy(FATTN_DOUT, query_element(sample, value_dim), value_dim, head.dout[0]);
  }
  return head;
}

std::vector<fattn_role> WorkloadData::sampled_roles() const {
  if (workload_.layer.backward) return {FATTN_OUT, FATTN_DQ};
  return {FATTN_OUT};
}

void WorkloadData::poison_samples() const {
  const int size = size_of(workload_.dtype);
  for (const fattn_role role : sampled_roles()) {
    const auto& [memory, tensor] = tensors_.at(role);
    const int64_t dim = tensor.shape[tensor.rank - 1];
    const std::vector<char> poison(dim * size, -1);
    for (const Sample& sample : samples_)
      memory.write(query_element(sample, dim) * size, poison.data(), poison.size());
  }
}

double WorkloadData::relative_error() const {
  const int size = size_of(workload_.dtype);
  double error = 0, norm = 0;
  for (const Sample& sample : samples_) {
    harness::HeadResult magnitude;
    const harness::HeadResult reference = harness::attend_exactly(gather(sample), magnitude);
    for (const fattn_role role : sampled_roles()) {
      const std::vector<double>& expected = (role == FATTN_OUT ? reference.out : reference.dq).values;
      std::vector<char> row(expected.size() * size);
      tensors_.at(role).memory.read(query_element(sample, std::ssize(expected)) * size, row.data(),
                                    row.size());
      for (size_t i = 0; i < expected.size(); ++i) {
        uint64_t bits = 0;
        std::memcpy(&bits, &row[i * size], size);
        error += std::pow(harness::decode(workload_.dtype, bits) - expected[i], 2);
        norm += std::pow(expected[i], 2);
      }
    }
  }
  return std::sqrt(error / norm);
}

}  // namespace fattn::cli
