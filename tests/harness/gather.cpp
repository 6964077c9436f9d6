#include "harness/gather.h"

#include <cmath>

namespace fattn::harness {
namespace {

constexpr double kHidingBias = -1e6;

int64_t position_of(const Case& c, const Sequence& s, int query) {
  return c.top_left ? query : query + std::ssize(s.keys) - s.queries;
}

const Tensor* find(const Problem& problem, fattn_role role) {
  return problem.has(role) ? &problem[role] : nullptr;
}

double descale_of(const Problem& problem, fattn_role role, int sequence, int kv_head) {
  const Tensor* descale = find(problem, role == FATTN_K ? FATTN_K_DESCALE : FATTN_V_DESCALE);
  return descale != nullptr ? descale->get({sequence, kv_head}) : 1;
}

Matrix gather_rows(const Tensor& tensor, Place first, int rows, int head) {
  Matrix matrix(rows, static_cast<int>(tensor.extent(3)));
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < matrix.columns; ++c) matrix[row][c] = tensor.get((first + row).at(head, c));
  }
  return matrix;
}

Matrix gather_cache(const Problem& problem, fattn_role role, int sequence, const Sequence& s, int kv_head) {
  const Tensor& tensor = problem[role];
  const double descale = descale_of(problem, role, sequence, kv_head);
  Matrix matrix(static_cast<int>(s.keys.size()), static_cast<int>(tensor.extent(3)));
  for (int row = 0; row < matrix.rows; ++row) {
    if (s.keys[row].batch < 0) continue;
    for (int c = 0; c < matrix.columns; ++c)
      matrix[row][c] = descale * tensor.get(s.keys[row].at(kv_head, c));
  }
  return matrix;
}

// Row r turns at position base + r * step.
void rotate(const Problem& problem, Matrix& matrix, int base, int step) {
  const Case& c = problem.spec();
  const int pairs = c.rotary_dim / 2;
  for (int row = 0; row < matrix.rows; ++row) {
    for (int pair = 0; pair < pairs; ++pair) {
      const double cosine = problem[FATTN_ROTARY_COS].get({base + row * step, pair});
      const double sine = problem[FATTN_ROTARY_SIN].get({base + row * step, pair});
      double& x = matrix[row][c.rotary_interleaved ? 2 * pair : pair];
      double& y = matrix[row][c.rotary_interleaved ? 2 * pair + 1 : pair + pairs];
      const double turned_x = x * cosine - y * sine;
      y = x * sine + y * cosine;
      x = turned_x;
    }
  }
}

Matrix gather_addend(const Problem& problem, int b, const Sequence& s, int head) {
  const Case& c = problem.spec();
  const Tensor* bias = find(problem, FATTN_BIAS);
  const Tensor* mask = find(problem, FATTN_MASK);
  const Tensor* query_ids = find(problem, FATTN_SEGMENT_IDS_Q);
  const Tensor* key_ids = find(problem, FATTN_SEGMENT_IDS_K);
  const double slope = c.alibi_rank > 0 ? problem[FATTN_ALIBI_SLOPES].get({b, head}) : 0;
  const auto addend = [&](int i, int j) {
    if (!in_view(c, s, i, j) || (mask != nullptr && mask->get({b, head, i, j}) == 0)) return -kInfinity;
    if (c.segments && query_ids->get({b, s.query_slot.row + i}) != key_ids->get({b, s.key_slot.row + j})) {
      return -kInfinity;
    }
    const double value = bias != nullptr ? bias->get({b, head, i, j}) : 0;
    if (value <= kHidingBias) return -kInfinity;
    return value - slope * static_cast<double>(std::abs(position_of(c, s, i) - j));
  };
  Matrix matrix(s.queries, static_cast<int>(s.keys.size()));
  for (int i = 0; i < matrix.rows; ++i) {
    for (int j = 0; j < matrix.columns; ++j) matrix[i][j] = addend(i, j);
  }
  return matrix;
}

}  // namespace

bool in_view(const Case& c, const Sequence& s, int query, int key) {
  const int64_t p = position_of(c, s, query);
  const int right = c.causal ? 0 : c.right;
  if ((c.left >= 0 && key < p - c.left) || (right >= 0 && key > p + right)) return false;
  return c.chunk == 0 || (p >= 0 && p / c.chunk == key / c.chunk);
}

Head gather_head(const Problem& problem, int sequence, const Sequence& s, int head) {
  const Case& c = problem.spec();
  const int kv_head = head / (c.heads / c.kv_heads);
  Head result{.q = gather_rows(problem[FATTN_Q], s.query_slot, s.queries, head),
              .k = gather_cache(problem, FATTN_K, sequence, s, kv_head),
              .v = gather_cache(problem, FATTN_V, sequence, s, kv_head),
              .addend = gather_addend(problem, sequence, s, head),
              .scale = problem.scale(),
              .softcap = c.softcap};
  const bool positional = c.causal || c.left >= 0 || c.right >= 0 || c.chunk > 0;
  rotate(problem, result.q, s.rotary_base, positional ? 1 : 0);
  if (c.sinks) result.sink = problem[FATTN_SINKS].get({head});

  if (const Tensor* mask = find(problem, FATTN_DROPOUT_MASK)) {
    result.kept = Matrix(s.queries, result.k.rows);
    for (int i = 0; i < s.queries; ++i) {
      for (int j = 0; j < result.k.rows; ++j) {
        result.kept[i][j] = mask->get({sequence, head, i, j}) != 0 ? 1 / (1.0 - c.dropout) : 0;
      }
    }
  }
  if (c.backward) {
    result.dout = gather_rows(problem[FATTN_DOUT], s.query_slot, s.queries, head);
    result.dlse.resize(s.queries);
    for (int i = 0; c.dlse && i < s.queries; ++i) {
      result.dlse[i] = problem[FATTN_DLSE].get({sequence, head, s.query_slot.row + i});
    }
  }
  return result;
}

Matrix gather_appended(const Problem& problem, fattn_role role, int sequence, const Sequence& s,
                       int kv_head) {
  Matrix matrix =
      gather_rows(problem[role == FATTN_K ? FATTN_K_NEW : FATTN_V_NEW], s.new_slot, s.appended, kv_head);
  if (role == FATTN_K) rotate(problem, matrix, s.rotary_base, 1);
  const double descale = descale_of(problem, role, sequence, kv_head);
  for (double& value : matrix.values) value /= descale;
  return matrix;
}

}  // namespace fattn::harness
