#include "harness/case.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/number.h"
#include "harness/roles.h"

namespace fattn::harness {
namespace {

template <class T>
std::string show(const T& value) {
  return fmt::to_string(value);
}
std::string show(fattn_dtype dtype) { return name_of(dtype); }
std::string show(const std::optional<float>& value) { return fmt::to_string(value.value_or(0)); }
std::string show(const std::vector<int>& values) {
  constexpr size_t kShown = 24;
  const bool cut = values.size() > kShown;
  return fmt::format("{{{}{}}}", fmt::join(values.begin(), cut ? values.begin() + kShown : values.end(), ","),
                     cut ? fmt::format(",... {} in all", values.size()) : "");
}

#define FIELD(name) \
  if (value.name != usual.name) text += " " #name "=" + show(value.name)

std::string show_layout(const Layout& value) {
  const Layout usual;
  std::string text;
  FIELD(order);
  FIELD(gap);
  FIELD(offset);
  FIELD(step);
  FIELD(reversed);
  FIELD(repeated);
  FIELD(far_stride);
  return text;
}

}  // namespace

std::string to_string(const Case& value) {
  const Case usual;
  std::string text = fmt::format("{} heads={} head_dim={} queries={}", name_of(value.dtype), value.heads,
                                 value.head_dim, show(value.queries));
  FIELD(keys);
  FIELD(kv_heads);
  FIELD(value_dim);
  FIELD(packed_queries);
  FIELD(packed_keys);
  FIELD(spare_rows);
  FIELD(unowned_rows);
  FIELD(scale);
  FIELD(causal);
  FIELD(top_left);
  FIELD(left);
  FIELD(right);
  FIELD(chunk);
  FIELD(softcap);
  FIELD(alibi_rank);
  FIELD(sinks);
  FIELD(bias);
  FIELD(mask);
  FIELD(broadcast);
  FIELD(segments);
  FIELD(lse);
  FIELD(out_dtype);
  FIELD(page_size);
  FIELD(cache_dtype);
  FIELD(descales);
  FIELD(batch_index);
  FIELD(leftpad);
  FIELD(appended);
  FIELD(shared_pool);
  FIELD(rotary_dim);
  FIELD(rotary_interleaved);
  FIELD(rotary_offsets);
  FIELD(rotary_dtype);
  FIELD(dropout);
  FIELD(host_rng);
  FIELD(backward);
  FIELD(deterministic);
  FIELD(dlse);
  FIELD(dbias);
  FIELD(dsinks);
  FIELD(splits);
  FIELD(batch_invariant);
  FIELD(aligned);
  FIELD(portable);
  FIELD(candidate);
  FIELD(bound_factor);
  FIELD(query_spread);
  FIELD(score_offset);
  FIELD(infinite_poison);
  FIELD(seed);
  for (const auto& [role, layout] : value.layouts) {
    text += fmt::format(" {}={{{} }}", name_of(role), show_layout(layout));
  }
  return text;
}

}  // namespace fattn::harness
