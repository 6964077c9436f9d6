// Makes and fills the tensors that a case implies.

#include <algorithm>
#include <cmath>

#include "harness/number.h"
#include "harness/problem.h"
#include "harness/random.h"
#include "harness/roles.h"

namespace fattn::harness {
namespace {

constexpr int kUnusedCacheRows = 2;
constexpr int kUnusedPages = 3;
constexpr double kOffsetQuery = 256;  // the last channel of Q under a score offset

fattn_dtype or_else(fattn_dtype dtype, fattn_dtype otherwise) { return dtype == kAbsent ? otherwise : dtype; }
int item(const std::vector<int>& values, int index) { return values.empty() ? 0 : values.at(index); }
bool all_equal(const std::vector<int>& values) {
  return std::ranges::min(values) == std::ranges::max(values);
}

std::vector<int> plus(std::vector<int> values, int addend) {
  for (int& value : values) value += addend;
  return values;
}

}  // namespace

Problem::Problem(Case c) : case_(std::move(c)) {
  if (case_.kv_heads == 0) case_.kv_heads = case_.heads;
  if (case_.value_dim == 0) case_.value_dim = case_.head_dim;
  if (case_.keys.empty()) case_.keys = case_.queries;

  const bool packed = case_.packed_queries;
  const Side queries = add_side(plus(case_.queries, case_.spare_rows), packed, FATTN_CU_SEQLENS_Q);
  if (case_.spare_rows > 0 || (!packed && !all_equal(case_.queries)))
    add_integers(FATTN_SEQUSED_Q, case_.queries);
  const Side keys = add_keys();
  add_heads(queries, keys);
  if (!case_.appended.empty()) add_append();

  max_sequences = int64_t{sequences()} * case_.bound_factor;
  max_query_length = std::max<int64_t>(queries.longest, 1) * case_.bound_factor;
  max_key_length = std::max<int64_t>(keys.longest, 1) * case_.bound_factor;
  max_tokens *= case_.bound_factor;

  add_score_terms(queries, keys);
  add_training(queries, keys);
  fill_heads();
}

Tensor& Problem::add(fattn_role role, fattn_dtype dtype, const std::vector<int64_t>& shape, bool packed) {
  Layout layout = case_.layouts.contains(role) ? case_.layouts.at(role) : Layout{};
  if (role == FATTN_K && case_.shared_pool) layout.gap += case_.head_dim;
  Tensor& tensor = tensors_.try_emplace(role, dtype, shape, layout, packed).first->second;
  if (case_.infinite_poison && !is_result(role) && significant_bits(dtype) > 1) tensor.poison(true);
  return tensor;
}

void Problem::add_integers(fattn_role role, const std::vector<int>& values) {
  add(role, FATTN_I32, {std::ssize(values)}).fill([&](const Index& i) { return values[i[0]]; });
}

Problem::Side Problem::add_side(std::vector<int> slots, bool packed, fattn_role starts) {
  const int longest = std::ranges::max(slots);
  if (!packed) return {sequences(), longest, longest, false};
  slots.insert(slots.begin(), case_.unowned_rows);
  for (size_t i = 1; i < slots.size(); ++i) slots[i] += slots[i - 1];
  add_integers(starts, slots);
  const int rows = slots.back() + case_.unowned_rows;
  max_tokens = std::max<int64_t>(max_tokens, rows);
  return {1, rows, longest, true};
}

Problem::Side Problem::add_keys() {
  const Case& c = case_;
  Random random({c.seed, FATTN_PAGE_TABLE});
  std::vector<int> stored, slots;
  for (int b = 0; b < sequences(); ++b) {
    stored.push_back(item(c.leftpad, b) + c.keys.at(b));
    slots.push_back(stored[b] + item(c.appended, b) + c.spare_rows);
  }
  Side side = add_side(slots, c.packed_keys, FATTN_CU_SEQLENS_K);
  const bool cache = c.page_size > 0 || c.batch_index || !c.leftpad.empty() || !c.appended.empty();
  if (cache || c.spare_rows > 0 || (!c.packed_keys && !all_equal(stored)))
    add_integers(FATTN_SEQUSED_K, stored);
  if (!c.leftpad.empty()) add_integers(FATTN_CACHE_LEFTPAD, c.leftpad);

  std::vector<int> rows;
  if (c.batch_index) {
    side.batch += kUnusedCacheRows;
    rows = random.permutation(static_cast<int>(side.batch));
    rows.resize(sequences());
    add_integers(FATTN_CACHE_BATCH_INDEX, rows);
  }
  if (c.page_size == 0) return side;

  const auto pages_for = [&](int64_t keys) {
    return static_cast<int>((keys + c.page_size - 1) / c.page_size);
  };
  int pages = kUnusedPages;
  for (const int slot : slots) pages += pages_for(slot);
  std::vector<int> free_pages = random.permutation(pages);
  Tensor& table = add(FATTN_PAGE_TABLE, FATTN_I32, {side.batch, std::max(pages_for(side.longest), 1)});
  table.fill(
      [&](const Index&) { return random.pick({-1, pages, INT32_MAX, INT32_MIN, free_pages.front()}); });
  for (int b = 0; b < sequences(); ++b) {
    for (int entry = item(c.leftpad, b) / c.page_size; entry < pages_for(slots[b]); ++entry) {
      table.set({c.batch_index ? rows[b] : b, entry}, free_pages.back());
      free_pages.pop_back();
    }
  }
  return {pages, c.page_size, table.extent(1) * c.page_size, false};
}

void Problem::add_heads(const Side& queries, const Side& keys) {
  const Case& c = case_;
  const fattn_dtype cache_dtype = or_else(c.cache_dtype, c.dtype);
  add(FATTN_Q, c.dtype, {queries.batch, queries.rows, c.heads, c.head_dim}, queries.packed);
  const Tensor& k = add(FATTN_K, cache_dtype, {keys.batch, keys.rows, c.kv_heads, c.head_dim}, keys.packed);
  if (c.shared_pool) {
    tensors_.emplace(FATTN_V, k.neighbour());
  } else {
    add(FATTN_V, cache_dtype, {keys.batch, keys.rows, c.kv_heads, c.value_dim}, keys.packed);
  }
  add(FATTN_OUT, or_else(c.out_dtype, c.dtype), {queries.batch, queries.rows, c.heads, c.value_dim},
      queries.packed);
  if (c.lse) add(FATTN_LSE, FATTN_F32, {queries.batch, c.heads, queries.rows}, queries.packed);
  if (!c.descales) return;
  Random random({c.seed, FATTN_K_DESCALE});
  const auto descale = [&](const Index&) { return 0.3 + 1.5 * random.uniform(); };
  add(FATTN_K_DESCALE, FATTN_F32, {sequences(), c.kv_heads}).fill(descale);
  add(FATTN_V_DESCALE, FATTN_F32, {c.seed % 2 == 0 ? sequences() : 1, c.kv_heads}).fill(descale);
}

void Problem::add_append() {
  const Case& c = case_;
  const Side side = add_side(c.appended, c.packed_queries, FATTN_CU_SEQLENS_NEW);
  add(FATTN_K_NEW, c.dtype, {side.batch, side.rows, c.kv_heads, c.head_dim}, side.packed);
  add(FATTN_V_NEW, c.dtype, {side.batch, side.rows, c.kv_heads, c.value_dim}, side.packed);
  if (c.rotary_dim == 0) return;

  Random random({c.seed, FATTN_ROTARY_COS});
  int64_t last_base = 0;
  for (int b = 0; b < sequences(); ++b)
    last_base = std::max<int64_t>(last_base, item(c.leftpad, b) + c.keys[b]);
  if (c.rotary_offsets) {
    add(FATTN_ROTARY_OFFSETS, FATTN_I32, {sequences()}).fill([&](const Index&) {
      return random.between(0, static_cast<int>(last_base));
    });
  }
  const int64_t turned = std::max<int64_t>(side.longest, std::ranges::max(c.queries)) + c.spare_rows;
  const std::vector<int64_t> shape{last_base + turned + 1, c.rotary_dim / 2};
  const auto angle = [&](const Index& i) { return Random({c.seed, i[0], i[1]}).uniform() * 7; };
  const fattn_dtype dtype = or_else(c.rotary_dtype, c.dtype);
  add(FATTN_ROTARY_COS, dtype, shape).fill([&](const Index& i) { return std::cos(angle(i)); });
  add(FATTN_ROTARY_SIN, dtype, shape).fill([&](const Index& i) { return std::sin(angle(i)); });
}

void Problem::add_score_terms(const Side& queries, const Side& keys) {
  const Case& c = case_;
  Random random({c.seed, FATTN_BIAS});
  if (c.sinks)
    add(FATTN_SINKS, FATTN_F32, {c.heads}).fill([&](const Index&) {
      return c.score_offset + 2 + 2 * random.normal();
    });
  if (c.alibi_rank > 0) {
    add(FATTN_ALIBI_SLOPES, FATTN_F32, {c.alibi_rank == 1 ? 1 : sequences(), c.heads}, c.alibi_rank == 1)
        .fill([&](const Index&) { return std::exp2(-1 - 7 * random.uniform()); });
  }

  std::vector<int64_t> shape{sequences(), c.heads, queries.longest, keys.longest};
  for (const char axis : c.broadcast) shape.at(axis - '0') = 1;
  if (c.bias != kAbsent) add(FATTN_BIAS, c.bias, shape);
  if (c.dbias) add(FATTN_DBIAS, FATTN_F32, shape);
  if (c.mask) add(FATTN_MASK, FATTN_BOOL, shape);
  if (c.segments) {
    add(FATTN_SEGMENT_IDS_Q, FATTN_I32, {queries.batch, queries.rows}, queries.packed);
    add(FATTN_SEGMENT_IDS_K, FATTN_I32,
        {keys.packed ? 1 : sequences(), keys.packed ? keys.rows : keys.longest}, keys.packed);
  }

  for (int b = 0; b < sequences(); ++b) {
    const Sequence s = sequence(b);
    const int key_count = static_cast<int>(s.keys.size());
    // Three runs with a few strays, so that some blocks are whole, some empty and some mixed.
    const auto segment = [&](int row, int rows) {
      return random.chance(0.02) ? random.between(-1, 3) : 3 * row / rows - 1;
    };
    for (int i = 0; c.segments && i < s.queries; ++i) {
      (*this)[FATTN_SEGMENT_IDS_Q].set({b, s.query_slot.row + i}, segment(i, s.queries));
    }
    for (int j = 0; c.segments && j < key_count; ++j) {
      (*this)[FATTN_SEGMENT_IDS_K].set({b, s.key_slot.row + j}, segment(j, key_count));
    }
    if (c.bias == kAbsent && !c.mask) continue;
    for (int64_t n = 0; n < shape[1] * s.queries * key_count; ++n) {
      const Index index{b, n / key_count / s.queries, n / key_count % s.queries, n % key_count};
      const double hiding = random.pick({-kInfinity, -2e6});
      if (c.bias != kAbsent) (*this)[FATTN_BIAS].set(index, random.chance(0.05) ? hiding : random.normal());
      if (c.mask) (*this)[FATTN_MASK].set(index, random.pick({0, 1, 1, 2, 128}));
    }
  }
}

void Problem::add_training(const Side& queries, const Side& keys) {
  const Case& c = case_;
  Random random({c.seed, FATTN_RNG_STATE});
  if (c.dropout > 0) {
    Tensor& state = add(c.host_rng ? FATTN_RNG_STATE_HOST : FATTN_RNG_STATE, FATTN_I64, {2});
    state.set_bits({0}, random.next());
    state.set_bits({1}, random.next() >> 24);
    add(FATTN_DROPOUT_MASK, FATTN_BOOL, {sequences(), c.heads, queries.longest, keys.longest});
  }
  if (!c.backward) return;
  add(FATTN_DOUT, (*this)[FATTN_OUT].dtype(), {queries.batch, queries.rows, c.heads, c.value_dim},
      queries.packed);
  add(FATTN_DQ, c.dtype, {queries.batch, queries.rows, c.heads, c.head_dim}, queries.packed);
  add(FATTN_DK, c.dtype, {keys.batch, keys.rows, c.kv_heads, c.head_dim}, keys.packed);
  add(FATTN_DV, c.dtype, {keys.batch, keys.rows, c.kv_heads, c.value_dim}, keys.packed);
  if (c.dsinks) add(FATTN_DSINKS, FATTN_F32, {c.heads});
  if (!c.dlse) return;
  Tensor& dlse = add(FATTN_DLSE, FATTN_F32, {queries.batch, c.heads, queries.rows}, queries.packed);
  for (int b = 0; b < sequences(); ++b) {
    const Sequence s = sequence(b);
    for (int n = 0; n < c.heads * s.queries; ++n) {
      dlse.set({b, n / s.queries, s.query_slot.row + n % s.queries}, 4 * random.normal());
    }
  }
}

void Problem::fill_heads() {
  const Case& c = case_;
  for (const fattn_role role : {FATTN_Q, FATTN_K, FATTN_V, FATTN_K_NEW, FATTN_V_NEW, FATTN_DOUT}) {
    if (!has(role)) continue;
    Random random({c.seed, role});
    fill(role, [&](Position at) {
      if (c.score_offset != 0 && at.channel == c.head_dim - 1) {
        if (role == FATTN_Q) return kOffsetQuery;
        if (role == FATTN_K || role == FATTN_K_NEW) return c.score_offset / scale() / kOffsetQuery;
      }
      return random.normal() * (role == FATTN_Q ? c.query_spread : 1);
    });
  }
}

}  // namespace fattn::harness
