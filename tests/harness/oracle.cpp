#include "harness/oracle.h"

#include <algorithm>
#include <cmath>

namespace fattn::harness {
namespace {

struct Exact {
  using Real = double;
  static double value(double x) { return x; }
  static double score(double x) { return x; }
};

struct Plain {
  using Real = float;
  float value(double x) const { return static_cast<float>(round_to(dtype, x)); }
  float score(double x) const { return static_cast<float>(round_to_bits(score_bits, x)); }

  fattn_dtype dtype;
  int score_bits;
};

template <class Real>
Real dot(const double* a, const double* b, int size) {
  Real sum = 0;
  for (int i = 0; i < size; ++i) sum += static_cast<Real>(a[i] * b[i]);
  return sum;
}

double absolute_dot(const double* a, const double* b, int size) {
  double sum = 0;
  for (int i = 0; i < size; ++i) sum += std::abs(a[i] * b[i]);
  return sum;
}

template <class Real>
void add_multiple(double* to, double factor, const double* from, int size) {
  for (int i = 0; i < size; ++i) to[i] = static_cast<Real>(to[i] + factor * from[i]);
}

void add_absolute(double* to, double factor, const double* from, int size) {
  for (int i = 0; i < size; ++i) to[i] += std::abs(factor * from[i]);
}

HeadResult zeros_for(const Head& head) {
  HeadResult result{.out = Matrix(head.q.rows, head.v.columns), .lse = std::vector<double>(head.q.rows)};
  if (head.dout.rows == 0) return result;
  result.dq = Matrix(head.q.rows, head.q.columns);
  result.dk = Matrix(head.k.rows, head.k.columns);
  result.dv = Matrix(head.v.rows, head.v.columns);
  result.daddend = Matrix(head.q.rows, head.k.rows);
  return result;
}

// One query's softmax over the keys it sees.
struct Row {
  struct Key {
    int index;
    double score, cap_slope, kept, weight;
  };
  std::vector<Key> keys;
  double sink_weight = 0, lse = -kInfinity;
};

template <class Arithmetic, class Real = typename Arithmetic::Real>
Row softmax_row(const Head& head, int i, const Arithmetic& rounded) {
  Row row;
  double top = head.sink;
  for (int j = 0; j < head.k.rows; ++j) {
    if (head.addend[i][j] == -kInfinity) continue;
    double score = rounded.score(rounded.score(dot<Real>(head.q[i], head.k[j], head.q.columns)) * head.scale);
    double cap_slope = 1;
    if (head.softcap > 0) {
      const double squashed = rounded.score(std::tanh(rounded.score(score / head.softcap)));
      score = rounded.score(head.softcap * squashed);
      cap_slope = 1 - squashed * squashed;
    }
    score = rounded.score(score + head.addend[i][j]);
    row.keys.push_back({j, score, cap_slope, head.kept.rows > 0 ? head.kept[i][j] : 1});
    top = std::max(top, score);
  }
  if (top == -kInfinity) return row;

  const Real sink = std::exp(static_cast<Real>(head.sink - top));
  Real sum = sink;
  for (Row::Key& key : row.keys) sum += key.weight = std::exp(static_cast<Real>(key.score - top));
  for (Row::Key& key : row.keys) key.weight = rounded.value(key.weight / sum);
  row.sink_weight = rounded.value(sink / sum);
  row.lse = top + std::log(sum);
  return row;
}

template <class Arithmetic, class Real = typename Arithmetic::Real>
void add_gradients(const Head& head, int i, const Row& row, const Arithmetic& rounded, HeadResult& result) {
  std::vector<double> dweights;
  Real mean = 0;
  for (const Row::Key& key : row.keys) {
    const double dweight = rounded.value(dot<Real>(head.dout[i], head.v[key.index], head.v.columns));
    dweights.push_back(rounded.value(dweight * key.kept));
    mean += key.weight * dweights.back();
  }
  mean -= head.dlse[i];
  result.dsink -= rounded.value(row.sink_weight * mean);
  for (size_t n = 0; n < row.keys.size(); ++n) {
    const Row::Key& key = row.keys[n];
    const int j = key.index;
    const double dscore = result.daddend[i][j] = rounded.value(key.weight * (dweights[n] - mean));
    const double dproduct = rounded.value(rounded.value(dscore * key.cap_slope) * head.scale);
    add_multiple<Real>(result.dq[i], dproduct, head.k[j], head.q.columns);
    add_multiple<Real>(result.dk[j], dproduct, head.q[i], head.q.columns);
    add_multiple<Real>(result.dv[j], rounded.value(key.weight * key.kept), head.dout[i], head.v.columns);
  }
}

void add_magnitudes(const Head& head, int i, const Row& row, const double* out, HeadResult& magnitude) {
  for (const Row::Key& key : row.keys) {
    add_absolute(magnitude.out[i], key.weight * key.kept, head.v[key.index], head.v.columns);
    const double product = std::abs(head.scale) * absolute_dot(head.q[i], head.k[key.index], head.q.columns);
    magnitude.lse[i] = std::max(magnitude.lse[i], product);
  }
  if (head.dout.rows == 0) return;
  const double pull = absolute_dot(head.dout[i], out, head.v.columns) + std::abs(head.dlse[i]);
  magnitude.dsink += row.sink_weight * pull;
  for (const Row::Key& key : row.keys) {
    const int j = key.index;
    const double dscore = magnitude.daddend[i][j] = key.weight * pull;
    add_absolute(magnitude.dq[i], head.scale * dscore, head.k[j], head.q.columns);
    add_absolute(magnitude.dk[j], head.scale * dscore, head.q[i], head.q.columns);
    add_absolute(magnitude.dv[j], key.weight * key.kept, head.dout[i], head.v.columns);
  }
}

template <class Arithmetic, class Real = typename Arithmetic::Real>
HeadResult attend(const Head& head, const Arithmetic& rounded, HeadResult* magnitude) {
  HeadResult result = zeros_for(head);
  for (int i = 0; i < head.q.rows; ++i) {
    const Row row = softmax_row(head, i, rounded);
    result.lse[i] = row.lse;
    for (const Row::Key& key : row.keys) {
      add_multiple<Real>(result.out[i], rounded.value(key.weight * key.kept), head.v[key.index],
                         head.v.columns);
    }
    if (head.dout.rows > 0) add_gradients(head, i, row, rounded, result);
    if (magnitude != nullptr) add_magnitudes(head, i, row, result.out[i], *magnitude);
  }
  return result;
}

}  // namespace

HeadResult attend_exactly(const Head& head, HeadResult& magnitude) {
  magnitude = zeros_for(head);
  return attend(head, Exact{}, &magnitude);
}

HeadResult attend_plainly(const Head& head, fattn_dtype dtype, int score_bits) {
  Head rounded = head;
  for (Matrix* input : {&rounded.q, &rounded.k, &rounded.v}) {
    for (double& value : input->values) value = round_to(dtype, value);
  }
  return attend(rounded, Plain{dtype, score_bits}, nullptr);
}

}  // namespace fattn::harness
