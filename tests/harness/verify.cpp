#include "harness/verify.h"

#include <algorithm>
#include <cmath>

#include "harness/gather.h"
#include "harness/roles.h"

namespace fattn::harness {
namespace {

constexpr double kFloatError = 0x1p-20;  // of a short float32 computation, relative to its terms
constexpr int kDistantScoreBits = 20;

// Whether some query sees a key whose page is outside the pool, or an appended key has no page.
bool needs_missing_page(const Case& c, const Sequence& s) {
  const int keys = static_cast<int>(s.keys.size());
  for (int j = 0; j < keys; ++j) {
    if (s.keys[j].batch >= 0) continue;
    if (j >= keys - s.appended) return true;
    for (int i = 0; i < s.queries; ++i) {
      if (in_view(c, s, i, j)) return true;
    }
  }
  return false;
}

class Verifier {
 public:
  explicit Verifier(Problem& problem) : problem_(problem), case_(problem.spec()) {
    for (auto& [role, tensor] : problem.tensors()) {
      const bool appended_to = (role == FATTN_K || role == FATTN_V) && problem.has(FATTN_K_NEW);
      if (is_result(role) || appended_to)
        expected_.try_emplace(role, tensor, case_.dtype, is_gradient(role) ? 3 : 2);
    }
  }

  Verdict run() {
    each_element(FATTN_DROPOUT_MASK, [](Expectation& e, const Index& index) { e.anything(index); });
    for (const fattn_role role : {FATTN_DBIAS, FATTN_DSINKS}) {
      each_element(role, [](Expectation& e, const Index& index) { e.exactly(index, 0); });
    }
    for (int b = 0; b < problem_.sequences(); ++b) expect_sequence(b);

    Verdict verdict;
    for (const auto& [role, expectation] : expected_) verdict.add(expectation.judge(name_of(role)));
    for (const auto& [role, tensor] : problem_.tensors()) {
      const std::string stray = tensor.stray_writes();
      if (!stray.empty()) verdict.faults += name_of(role) + ": " + stray + "\n";
    }
    return verdict;
  }

 private:
  using Rule = std::function<void(Expectation&, const Index&)>;

  void each_element(fattn_role role, const Rule& rule) {
    if (!expected_.contains(role)) return;
    const Tensor& tensor = problem_[role];
    for (int64_t number = 0; number < tensor.size(); ++number)
      rule(expected_.at(role), tensor.index_of(number));
  }

  void each_in_rows(fattn_role role, Place first, int rows, const Rule& rule) {
    if (!expected_.contains(role)) return;
    const Tensor& tensor = problem_[role];
    Expectation& expectation = expected_.at(role);
    const bool lse = role == FATTN_LSE;
    for (int64_t row = first.row; row < first.row + rows; ++row) {
      for (int head = 0; head < tensor.extent(lse ? 1 : 2); ++head) {
        for (int c = 0; c < tensor.extent(3); ++c) {
          rule(expectation, lse ? Index{first.batch, head, row} : Index{first.batch, row, head, c});
        }
      }
    }
  }

  void expect_sequence(int b) {
    const Sequence s = problem_.sequence(b);
    if (!s.valid || needs_missing_page(case_, s)) return expect_refused(s);

    const Rule zero = [](Expectation& e, const Index& index) { e.exactly(index, 0); };
    each_in_rows(FATTN_LSE, s.query_slot, s.query_slot_rows,
                 [](Expectation& e, const Index& index) { e.exactly(index, -kInfinity); });
    for (const fattn_role role : {FATTN_OUT, FATTN_DQ})
      each_in_rows(role, s.query_slot, s.query_slot_rows, zero);
    for (const fattn_role role : {FATTN_DK, FATTN_DV}) each_in_rows(role, s.key_slot, s.key_slot_rows, zero);
    for (int head = 0; s.appended > 0 && head < case_.kv_heads; ++head) {
      for (const fattn_role role : {FATTN_K, FATTN_V}) expect_appended(role, b, s, head);
    }
    for (int head = 0; s.queries > 0 && head < case_.heads; ++head) expect_head(b, s, head);
  }

  void expect_refused(const Sequence& s) {
    const Rule anything = [](Expectation& e, const Index& index) { e.anything(index); };
    for (const fattn_role role : {FATTN_OUT, FATTN_LSE, FATTN_DQ}) {
      each_in_rows(role, s.query_slot, s.query_slot_rows,
                   [](Expectation& e, const Index& index) { e.not_a_number(index); });
    }
    for (const fattn_role role : {FATTN_DK, FATTN_DV})
      each_in_rows(role, s.key_slot, s.key_slot_rows, anything);
    for (const fattn_role role : {FATTN_DBIAS, FATTN_DSINKS}) each_element(role, anything);
    for (int t = 0; s.valid && t < s.appended; ++t) {
      const Place place = s.keys[s.keys.size() - 1 - t];
      for (const fattn_role role : {FATTN_K, FATTN_V})
        each_in_rows(role, place, place.batch >= 0 ? 1 : 0, anything);
    }
  }

  // A copy is exact. A rotated or scaled value is the nearest one to a float32 result.
  void expect_appended(fattn_role role, int b, const Sequence& s, int head) {
    const Matrix values = gather_appended(problem_, role, b, s, head);
    const bool computed = case_.descales || (role == FATTN_K && case_.rotary_dim > 0);
    for (int t = 0; t < s.appended; ++t) {
      const Place place = s.keys[s.keys.size() - s.appended + t];
      double largest = 0;
      for (int c = 0; c < values.columns; ++c) largest = std::max(largest, std::abs(values[t][c]));
      for (int c = 0; c < values.columns; ++c) {
        const double exact = values[t][c], nearest = round_to(problem_[role].dtype(), exact);
        expected_.at(role).within(place.at(head, c), computed ? exact : nearest,
                                  computed ? std::abs(nearest - exact) + kFloatError * largest : 0);
      }
    }
  }

  void expect_head(int b, const Sequence& s, int h) {
    const Head head = gather_head(problem_, b, s, h);
    HeadResult magnitude;
    const HeadResult exact = attend_exactly(head, magnitude);
    // Rounded to 16 bits, distant scores would all be equal and the plain formula would excuse any result.
    const int score_bits = case_.score_offset != 0 ? kDistantScoreBits : significant_bits(case_.dtype);
    const HeadResult plain = attend_plainly(head, case_.dtype, score_bits);
    const auto expect_row = [&](fattn_role role, Matrix HeadResult::* part, int row, Place place,
                                int at_head) {
      Expectation& expectation = expected_.at(role);
      for (int c = 0; c < (exact.*part).columns; ++c) {
        expectation.add(place.at(at_head, c), (exact.*part)[row][c], (plain.*part)[row][c],
                        (magnitude.*part)[row][c]);
      }
    };

    std::vector<bool> key_seen(s.keys.size());
    for (int i = 0; i < s.queries; ++i) {
      bool sees = false;
      for (int j = 0; j < head.k.rows; ++j) {
        if (head.addend[i][j] == -kInfinity) continue;
        key_seen[j] = sees = true;
        if (!case_.dbias) continue;
        expected_.at(FATTN_DBIAS)
            .add({b, h, i, j}, exact.daddend[i][j], plain.daddend[i][j], magnitude.daddend[i][j]);
      }
      const Place place = s.query_slot + i;
      if (case_.lse && std::isfinite(exact.lse[i])) {
        // Rotary rounds Q to the input type before the product.
        const double rotation = case_.rotary_dim > 0 ? unit_roundoff(case_.dtype) * magnitude.lse[i] : 0;
        const double summation = head.k.rows * unit_roundoff(FATTN_F32);
        const double limit =
            kFloatError * (8 + magnitude.lse[i] + std::abs(exact.lse[i])) + summation + rotation;
        expected_.at(FATTN_LSE).within({place.batch, h, place.row}, exact.lse[i], limit);
      }
      if (sees) expect_row(FATTN_OUT, &HeadResult::out, i, place, h);
      if (sees && case_.backward) expect_row(FATTN_DQ, &HeadResult::dq, i, place, h);
    }

    const int kv_head = h / (case_.heads / case_.kv_heads);
    for (int j = 0; case_.backward && j < head.k.rows; ++j) {
      if (!key_seen[j]) continue;
      expect_row(FATTN_DK, &HeadResult::dk, j, s.keys[j], kv_head);
      expect_row(FATTN_DV, &HeadResult::dv, j, s.keys[j], kv_head);
    }
    if (case_.dsinks) expected_.at(FATTN_DSINKS).add({h}, exact.dsink, plain.dsink, magnitude.dsink);
  }

  Problem& problem_;
  const Case& case_;
  std::map<fattn_role, Expectation> expected_;
};

}  // namespace

Verdict verify(Problem& problem) { return Verifier(problem).run(); }

}  // namespace fattn::harness
