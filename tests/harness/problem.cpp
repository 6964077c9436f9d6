#include "harness/problem.h"

#include <algorithm>
#include <cmath>

namespace fattn::harness {
namespace {

int64_t read_or(const Problem& problem, fattn_role role, int index, int64_t otherwise) {
  return problem.has(role) ? static_cast<int64_t>(problem[role].get({index})) : otherwise;
}

// Returns the slot's first row, and its size in `rows`.
Place read_slot(const Problem& problem, fattn_role tensor, fattn_role starts, int index, int& rows) {
  const int64_t start = read_or(problem, starts, index, 0);
  rows = static_cast<int>(read_or(problem, starts, index + 1, problem[tensor].extent(1)) - start);
  return {problem.has(starts) ? 0 : index, start};
}

Place place_of(const Sequence& s, fattn_role role, int row) {
  if (role == FATTN_K || role == FATTN_V || role == FATTN_DK || role == FATTN_DV) return s.keys.at(row);
  return (role == FATTN_K_NEW || role == FATTN_V_NEW ? s.new_slot : s.query_slot) + row;
}

}  // namespace

float Problem::scale() const {
  return case_.scale.value_or(static_cast<float>(1 / std::sqrt(case_.head_dim)));
}

Sequence Problem::sequence(int index) const {
  const Problem& self = *this;
  const int page_size = case_.page_size;
  Sequence s;
  s.query_slot = read_slot(self, FATTN_Q, FATTN_CU_SEQLENS_Q, index, s.query_slot_rows);
  s.key_slot = read_slot(self, FATTN_K, FATTN_CU_SEQLENS_K, index, s.key_slot_rows);
  if (page_size > 0) s.key_slot_rows = static_cast<int>(self[FATTN_PAGE_TABLE].extent(1)) * page_size;
  if (has(FATTN_K_NEW)) s.new_slot = read_slot(self, FATTN_K_NEW, FATTN_CU_SEQLENS_NEW, index, s.appended);

  const int64_t queries = read_or(self, FATTN_SEQUSED_Q, index, s.query_slot_rows);
  const int64_t stored = read_or(self, FATTN_SEQUSED_K, index, s.key_slot_rows);
  const int64_t first = read_or(self, FATTN_CACHE_LEFTPAD, index, 0);
  const int64_t end = stored + s.appended;
  const int64_t batch = read_or(self, FATTN_CACHE_BATCH_INDEX, index, s.key_slot.batch);
  const int64_t base = read_or(self, FATTN_ROTARY_OFFSETS, index, stored);
  s.valid = queries >= 0 && queries <= s.query_slot_rows && queries <= max_query_length && first >= 0 &&
            first <= stored && end <= s.key_slot_rows && end - first <= max_key_length && batch >= 0 &&
            batch < self[page_size > 0 ? FATTN_PAGE_TABLE : FATTN_K].extent(0);
  if (has(FATTN_ROTARY_COS)) {
    s.valid &= base >= 0 && base + std::max<int64_t>(s.appended, queries) <= self[FATTN_ROTARY_COS].extent(0);
  }
  if (!s.valid) return s;

  s.queries = static_cast<int>(queries);
  s.rotary_base = static_cast<int>(base);
  for (int64_t t = first; t < end; ++t) {
    if (page_size == 0) {
      s.keys.push_back({batch, s.key_slot.row + t});
      continue;
    }
    const auto page = static_cast<int64_t>(self[FATTN_PAGE_TABLE].get({batch, t / page_size}));
    s.keys.push_back({page >= 0 && page < self[FATTN_K].extent(0) ? page : -1, t % page_size});
  }
  return s;
}

void Problem::transform(fattn_role role, const std::function<double(Position, double)>& change) {
  Tensor& tensor = (*this)[role];
  for (int b = 0; b < sequences(); ++b) {
    const Sequence s = sequence(b);
    int rows = s.queries;
    if (role == FATTN_K || role == FATTN_V) rows = static_cast<int>(s.keys.size()) - s.appended;
    if (role == FATTN_K_NEW || role == FATTN_V_NEW) rows = s.appended;
    for (int row = 0; row < rows; ++row) {
      const Place place = place_of(s, role, row);
      for (int head = 0; head < tensor.extent(2); ++head) {
        for (int c = 0; c < tensor.extent(3); ++c) {
          const Index index = place.at(head, c);
          tensor.set(index, change({b, row, head, c}, tensor.get(index)));
        }
      }
    }
  }
}

void Problem::fill(fattn_role role, const std::function<double(Position)>& value) {
  transform(role, [&](Position at, double) { return value(at); });
}

void Problem::fill(fattn_role role, double value) {
  fill(role, [value](Position) { return value; });
}

double Problem::get(fattn_role role, const Sequence& s, Position position) const {
  const Place place = place_of(s, role, position.row);
  return (*this)[role].get(role == FATTN_LSE ? Index{place.batch, position.head, place.row}
                                             : place.at(position.head, position.channel));
}

Desc Problem::descriptor() const {
  const Case& c = case_;
  fattn_desc* desc = nullptr;
  succeed(fattn_attention_create(c.dtype, c.heads, c.kv_heads, c.head_dim, &desc));
  Desc owner(desc);
  succeed(fattn_attention_set_bounds(desc, max_sequences, max_query_length, max_key_length, max_tokens));
  for (const auto& [role, tensor] : tensors_) succeed(fattn_desc_set_tensor(desc, role, tensor.dtype()));

  // An option that the case leaves alone is not set, so the library's defaults are under test too.
  if (c.value_dim != c.head_dim) succeed(fattn_attention_set_value_dim(desc, c.value_dim));
  if (c.scale) succeed(fattn_attention_set_scale(desc, *c.scale));
  if (c.causal) succeed(fattn_attention_set_causal(desc, 1));
  if (c.top_left) succeed(fattn_attention_set_top_left(desc, 1));
  if (c.left != -1 || c.right != -1) succeed(fattn_attention_set_window(desc, c.left, c.right));
  if (c.chunk != 0) succeed(fattn_attention_set_chunk(desc, c.chunk));
  if (c.softcap != 0) succeed(fattn_attention_set_softcap(desc, c.softcap));
  if (c.splits != 0) succeed(fattn_attention_set_splits(desc, c.splits));
  if (c.batch_invariant) succeed(fattn_attention_set_batch_invariant(desc, 1));
  if (c.rotary_interleaved) succeed(fattn_desc_set_rotary_interleaved(desc, 1));
  if (c.dropout != 0) succeed(fattn_desc_set_dropout(desc, c.dropout));
  if (c.backward) succeed(fattn_desc_set_backward(desc, 1));
  if (c.deterministic) succeed(fattn_desc_set_deterministic(desc, 1));
  if (!c.aligned) succeed(fattn_desc_set_aligned(desc, 0));
  if (c.portable) succeed(fattn_desc_set_portable(desc, 1));
  if (c.candidate != -1) succeed(fattn_desc_set_candidate(desc, c.candidate));
  return owner;
}

}  // namespace fattn::harness
