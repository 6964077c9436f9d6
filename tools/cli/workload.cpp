#include "cli/workload.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "base/error.h"
#include "cli/json.h"
#include "harness/number.h"
#include "plan/descriptor.h"

namespace fattn::cli {
namespace {

using harness::succeed;

// Seeds std::mt19937 as Python's random.Random does, so that a script times a peer on the very same lengths.
struct PythonSeed {
  using result_type = uint32_t;
  uint32_t seed;

  template <class Iterator>
  void generate(Iterator first, Iterator) const {
    std::array<uint32_t, std::mt19937::state_size> state{19650218};
    const auto mixed = [&](size_t i) { return state[i - 1] ^ (state[i - 1] >> 30); };
    for (uint32_t i = 1; i < state.size(); ++i) state[i] = 1812433253 * mixed(i) + i;
    for (uint32_t step = 0, i = 1; step < 2 * state.size() - 1; ++step) {
      state[i] = step < state.size() ? (state[i] ^ (mixed(i) * 1664525)) + seed
                                     : (state[i] ^ (mixed(i) * 1566083941)) - i;
      if (++i == state.size()) {
        state[0] = state.back();
        i = 1;
      }
    }
    state[0] = 0x80000000;
    std::ranges::copy(state, first);
  }
};

std::vector<int> read_lengths(const Field& field) {
  if (field.json().is_array()) {
    const auto pair = field.items(2);
    return std::vector<int>(pair[0].integer(1, kMaxSequences),
                            static_cast<int>(pair[1].integer(1, kMaxLength)));
  }
  std::vector<int> lengths(field.get("n").integer(1, kMaxSequences));
  const int64_t least = field.get("min").integer(1, kMaxLength);
  const double ratio = static_cast<double>(field.get("max").integer(least, kMaxLength)) / least;
  PythonSeed seed{static_cast<uint32_t>(field.get("seed").integer(0, UINT32_MAX))};
  field.refuse_unknown_members();
  std::mt19937 engine(seed);
  for (int& length : lengths) {
    const uint64_t high = engine() >> 5, low = engine() >> 6;
    length = static_cast<int>(std::nearbyint(least * std::pow(ratio, (high << 26 | low) * 0x1p-53)));
  }
  return lengths;
}

// Fills in what the row says, and returns its family.
std::string read_row(const Field& row, Workload& workload) {
  std::string family = lower_case(row.get("family").text());
  if (family != "dense" && family != "ragged" && family != "backward" && family != "decode") {
    row.get("family").refuse("expected dense, ragged, backward or decode");
  }
  workload.name = row.get("name").text();
  workload.lengths = read_lengths(row.get("lengths"));
  workload.packed = family == "ragged" || (family != "decode" && row.get("lengths").json().is_object());
  if (family == "decode") workload.page = row.get("page").integer(1, kMaxLength);
  Layer& layer = workload.layer;
  layer.backward = family == "backward";
  layer.heads = row.get("heads").integer(1, kMaxHeads);
  layer.dim = row.get("dim").integer(1, kMaxHeadDim);
  if (const auto field = row.find("kv_heads")) layer.kv_heads = field->integer(1, kMaxHeads);
  if (const auto field = row.find("value_dim")) layer.value_dim = field->integer(1, kMaxHeadDim);
  if (const auto field = row.find("causal")) layer.causal = field->flag();
  if (const auto field = row.find("softcap")) layer.softcap = field->number();
  if (const auto field = row.find("window")) {
    const auto sides = field->items(2);
    layer.window = {sides[0].integer(-1, kMaxLength), sides[1].integer(-1, kMaxLength)};
  }
  row.refuse_unknown_members();
  return family;
}

std::vector<Workload> read_workloads(const TimingOptions& options, const Workload& defaults) {
  const Json document = parse_json(read_text_file(options.workloads_file), options.workloads_file);
  const Field root(document, options.workloads_file);
  root.find("about");
  const Field rows = root.get("workloads");
  root.refuse_unknown_members();

  std::vector<Workload> chosen;
  std::set<std::string> unmatched(options.only.begin(), options.only.end());
  for (const Field& row : rows.items()) {
    Workload workload = defaults;
    const std::string family = read_row(row, workload);
    bool wanted = options.only.empty();
    for (const auto& part : options.only) {
      if (part != family && workload.name.find(part) == std::string::npos) continue;
      wanted = true;
      unmatched.erase(part);
    }
    if (wanted) chosen.push_back(std::move(workload));
  }
  if (!unmatched.empty()) rows.refuse(fmt::format("no row matches --only {}", *unmatched.begin()));
  return chosen;
}

}  // namespace

harness::Desc describe_layer(const Layer& layer, fattn_dtype dtype) {
  fattn_desc* desc = nullptr;
  succeed(fattn_attention_create(dtype, layer.heads, layer.kv_heads ? layer.kv_heads : layer.heads, layer.dim,
                                 &desc));
  harness::Desc owner(desc);
  if (layer.value_dim) succeed(fattn_attention_set_value_dim(desc, layer.value_dim));
  succeed(fattn_attention_set_causal(desc, layer.causal));
  succeed(fattn_attention_set_window(desc, layer.window.first, layer.window.second));
  succeed(fattn_attention_set_softcap(desc, layer.softcap));
  succeed(fattn_desc_set_backward(desc, layer.backward));
  if (layer.backward) succeed(fattn_desc_set_tensor(desc, FATTN_LSE, FATTN_F32));
  return owner;
}

int64_t Workload::total_keys() const { return std::accumulate(lengths.begin(), lengths.end(), int64_t{0}); }

int Workload::longest() const { return std::ranges::max(lengths); }

std::pair<int64_t, int64_t> Workload::visible(int sequence, int query) const {
  const int64_t keys = lengths[sequence], position = query + keys - queries(sequence);
  const int64_t left = layer.window.first, right = layer.causal ? 0 : std::min(layer.window.second, keys);
  return {left < 0 ? 0 : std::max<int64_t>(position - left, 0),
          right < 0 ? keys : std::min(position + right + 1, keys)};
}

double Workload::flops() const {
  double scores = 0;
  for (int sequence = 0; sequence < std::ssize(lengths); ++sequence) {
    for (int query = 0; query < queries(sequence); ++query) {
      const auto [first, end] = visible(sequence, query);
      scores += static_cast<double>(end - first);
    }
  }
  const int64_t depth = layer.backward ? 3 * layer.dim + 2 * layer.value_dim : layer.dim + layer.value_dim;
  return 2 * scores * static_cast<double>(layer.heads * depth);
}

double Workload::bytes() const {
  const int64_t keys = page > 0 && layer.window.first >= 0
                           ? std::min(total_keys(), total_queries() * (layer.window.first + 1))
                           : total_keys();
  const int64_t rows = total_queries() * layer.heads + keys * layer.kv_heads;
  return static_cast<double>(rows * (layer.dim + layer.value_dim) * harness::size_of(dtype) *
                             (layer.backward ? 2 : 1));
}

harness::Desc Workload::describe(int candidate) const {
  harness::Desc desc = describe_layer(layer, dtype);
  const auto declare = [&](std::initializer_list<fattn_role> roles) {
    for (const fattn_role role : roles) succeed(fattn_desc_set_tensor(desc.get(), role, FATTN_I32));
  };
  if (packed) declare({FATTN_CU_SEQLENS_Q, FATTN_CU_SEQLENS_K});
  if (page > 0) declare({FATTN_PAGE_TABLE, FATTN_SEQUSED_K});
  succeed(fattn_attention_set_bounds(desc.get(), std::ssize(lengths), page > 0 ? 1 : longest(), longest(),
                                     packed ? total_keys() : 0));
  succeed(fattn_desc_set_portable(desc.get(), portable));
  succeed(fattn_desc_set_candidate(desc.get(), candidate));
  return desc;
}

std::vector<Workload> chosen_workloads(const TimingOptions& options) {
  Workload given{.layer = options.layer, .dtype = parse_dtype(options.dtype), .portable = options.portable};
  std::vector<Workload> workloads;
  if (!options.workloads_file.empty()) {
    workloads = read_workloads(options, given);
  } else {
    require(options.length > 0, "give a workloads file, or a shape with --length, --heads and --dim");
    require(options.page == 0 || !options.packed,
            "--page decodes one token a sequence, so it takes no --packed");
    require(options.batch <= kMaxSequences, "--batch is {}; the limit is {}", options.batch, kMaxSequences);
    given.name =
        fmt::format("b{}-s{}-h{}-d{}", options.batch, options.length, given.layer.heads, given.layer.dim);
    given.lengths.assign(options.batch, static_cast<int>(options.length));
    given.packed = options.packed;
    given.page = options.page;
    workloads = {given};
  }
  for (Workload& workload : workloads) {
    if (workload.layer.kv_heads == 0) workload.layer.kv_heads = workload.layer.heads;
    if (workload.layer.value_dim == 0) workload.layer.value_dim = workload.layer.dim;
  }
  return workloads;
}

}  // namespace fattn::cli
