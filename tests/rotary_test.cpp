// Rotary as an operation of its own. The serving tests cover it in the cache append.

#include <cmath>

#include "harness/operands.h"
#include "harness/random.h"
#include "support.h"

using namespace fattn::harness;

namespace {

constexpr int kPositions = 20;

struct RotaryCase {
  fattn_dtype dtype = FATTN_BF16, table = FATTN_BF16;
  int heads = 3, head_dim = 64, pairs = 32;
  int sequences = 2, rows = 7;
  std::vector<int> starts;  // cu_seqlens; `rows` is then that of the packed tensor
  std::vector<int> offsets;
  bool interleaved = false, conjugate = false, backward = false, in_place = false;
  Layout layout, table_layout;
  bool aligned = true;
};

class Rotary {
 public:
  explicit Rotary(RotaryCase c) : case_(std::move(c)) {
    Random random({case_.head_dim, case_.pairs});
    const auto noise = [&](const Index&) { return random.normal(); };
    const bool packed = !case_.starts.empty();
    const std::vector<int64_t> shape{packed ? 1 : case_.sequences, case_.rows, case_.heads, case_.head_dim};
    operands_.add(input(), {case_.dtype, shape, case_.layout, packed}).fill(noise);
    operands_.add(output(),
                  case_.in_place ? operands_[input()] : Tensor(case_.dtype, shape, case_.layout, packed));
    for (const fattn_role role : {FATTN_ROTARY_COS, FATTN_ROTARY_SIN}) {
      operands_.add(role, {case_.table, {kPositions, case_.pairs}, case_.table_layout}).fill(noise);
    }
    add_integers(FATTN_CU_SEQLENS_Q, case_.starts);
    add_integers(FATTN_ROTARY_OFFSETS, case_.offsets);
  }

  Operands& operands() { return operands_; }

  void run() {
    fattn_desc* desc = nullptr;
    succeed(fattn_rotary_create(case_.dtype, case_.head_dim, &desc));
    const Desc owner(desc);
    succeed(fattn_rotary_set_conjugate(desc, case_.conjugate ? 1 : 0));
    succeed(fattn_desc_set_rotary_interleaved(desc, case_.interleaved ? 1 : 0));
    succeed(fattn_desc_set_backward(desc, case_.backward ? 1 : 0));
    succeed(fattn_desc_set_aligned(desc, case_.aligned ? 1 : 0));
    operands_.declare(desc);
    const Plan plan = make_plan(test_device(), desc);
    CHECK(std::string(fattn_plan_describe(plan.get())).find("scratch") == std::string::npos);
    operands_.run(test_device(), plan.get(), case_.backward);
  }

  void check() {
    Expectation expected(operands_[output()], case_.dtype);
    const bool packed = !case_.starts.empty();
    const int sequences = packed ? static_cast<int>(case_.starts.size()) - 1 : case_.sequences;
    for (int s = 0; s < sequences; ++s) {
      const int first = packed ? case_.starts[s] : 0, end = packed ? case_.starts[s + 1] : case_.rows;
      const int64_t base = case_.offsets.empty() ? 0 : case_.offsets[s % case_.offsets.size()];
      for (int row = first; row < end; ++row) {
        for (int head = 0; head < case_.heads; ++head)
          expect_head(expected, {s, row, head}, base + row - first);
      }
    }
    CAPTURE(case_.head_dim, case_.pairs, case_.interleaved, case_.in_place);
    run();
    report(expected.judge("the result"));
    report(operands_.stray_writes());
  }

 private:
  fattn_role input() const { return case_.backward ? FATTN_DOUT : FATTN_X; }
  fattn_role output() const { return case_.backward ? FATTN_DX : FATTN_OUT; }

  void add_integers(fattn_role role, const std::vector<int>& values) {
    if (values.empty()) return;
    operands_.add(role, {FATTN_I32, {std::ssize(values)}}).fill([&](const Index& i) { return values[i[0]]; });
  }

  void expect_head(Expectation& expected, Index at, int64_t position) {
    const Tensor& x = operands_[input()];
    for (at[3] = 0; at[3] < case_.head_dim; ++at[3]) {
      if (at[3] >= 2L * case_.pairs) {
        expected.exactly(at, x.get(at));
      } else if (position < 0 || position >= kPositions) {
        expected.not_a_number(at);
      } else {
        const int64_t pair = case_.interleaved ? at[3] / 2 : at[3] % case_.pairs;
        const bool is_second = case_.interleaved ? at[3] % 2 == 1 : at[3] >= case_.pairs;
        Index partner = at;
        partner[3] += (is_second ? -1L : 1L) * (case_.interleaved ? 1 : case_.pairs);
        const double sign = (is_second ? 1 : -1) * (case_.conjugate == case_.backward ? 1 : -1);
        const double own = x.get(at) * operands_[FATTN_ROTARY_COS].get({position, pair});
        const double other = sign * x.get(partner) * operands_[FATTN_ROTARY_SIN].get({position, pair});
        expected.within(at, own + other,
                        rounding_limit(case_.dtype, own + other, std::abs(own) + std::abs(other)));
      }
    }
  }

  RotaryCase case_;
  Operands operands_;
};

void check_refused(Rotary rotary, const std::vector<std::string>& words) {
  fattn_status status = FATTN_OK;
  try {
    rotary.run();
  } catch (const Refusal& refusal) {
    status = refusal.status;
  }
  check_refusal(status, FATTN_INVALID_ARGUMENT, words);
}

}  // namespace

TEST_CASE("Rotary of a packed batch with offsets", "[rotary][smoke]") {
  for (const int pairs : {32, 12, 5})
    Rotary({.pairs = pairs, .rows = 14, .starts = {1, 4, 4, 5, 12}, .offsets = {3, 0, 19, 9}}).check();
}

TEST_CASE("Rotary in either pairing, whole or partial, in place or not", "[rotary]") {
  for (const bool interleaved : {false, true}) {
    for (const auto& [head_dim, pairs] :
         {std::pair{128, 64}, {72, 36}, {72, 8}, {64, 0}, {59, 29}, {1040, 264}}) {
      for (const bool in_place : {false, true}) {
        Rotary({.head_dim = head_dim,
                .pairs = pairs,
                .rows = 3,
                .interleaved = interleaved,
                .in_place = in_place,
                .layout = {.order = "0213", .gap = 8}})
            .check();
      }
    }
  }
}

TEST_CASE("Rotary's conjugate and backward pass", "[rotary]") {
  Rotary({.offsets = {13}, .conjugate = true}).check();
  Rotary({.offsets = {2, 5}, .backward = true}).check();
  Rotary({.conjugate = true, .backward = true, .in_place = true}).check();
}

TEST_CASE("Rotary of other types and layouts", "[rotary]") {
  Rotary({.dtype = FATTN_F16, .table = FATTN_F32, .heads = 70}).check();
  Rotary({.dtype = FATTN_F32, .table = FATTN_F32, .head_dim = 20, .pairs = 8, .interleaved = true}).check();
  Rotary({.table_layout = {.offset = 1}}).check();
  Rotary({.layout = {.order = "3102", .offset = 1, .reversed = "3"},
          .table_layout = {.order = "10"},
          .aligned = false})
      .check();
}

TEST_CASE("Rotary gives NaN at a position that the tables lack", "[rotary]") {
  Rotary({.pairs = 16, .sequences = 4, .offsets = {16, -2, 0, INT32_MAX}}).check();
}

TEST_CASE("Rotary of nothing writes nothing", "[rotary]") {
  Rotary({.rows = 0}).check();
  Rotary({.heads = 0}).check();
  Rotary({.starts = {0}}).check();
}

TEST_CASE("Rotary stays inside its tensors whatever cu_seqlens holds", "[rotary]") {
  Rotary rotary({.starts = {5, -9, INT32_MAX, 2, INT32_MIN, 99}, .layout = {.gap = 8}});
  rotary.run();
  Tensor& out = rotary.operands()[FATTN_OUT];
  for (int64_t number = 0; number < out.size(); ++number) out.accept_write(out.index_of(number));
  report(rotary.operands().stray_writes());
}

TEST_CASE("Rotary's tensors are refused by name", "[rotary][refusal]") {
  check_refused(Rotary({.pairs = 33}), {"FATTN_ROTARY_COS", "33 pairs", "32"});
  check_refused(Rotary({.rows = kPositions + 1}), {"FATTN_ROTARY_COS", "20 positions", "21"});
  check_refused(Rotary({.offsets = {1, 2, 3}}), {"FATTN_ROTARY_OFFSETS", "sequences = 2"});
  check_refused(Rotary({.layout = {.offset = 1}}), {"FATTN_X", "alignment"});
}
