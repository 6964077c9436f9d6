// The merge of partial results.

#include <algorithm>
#include <cmath>

#include "harness/random.h"
#include "support.h"

using namespace fattn::harness;

namespace {

constexpr int kBatch = 2, kRows = 5, kHeads = 3;

struct Merge {
  Merge(fattn_dtype dtype, fattn_dtype out_dtype, int parts, int size, const Layout& lse_layout = {})
      : out_parts(dtype, {parts, kBatch, kRows, kHeads, size}, {.gap = 8}),
        lse_parts(FATTN_F32, {parts, kBatch, kRows, kHeads}, lse_layout),
        out(out_dtype, {kBatch, kRows, kHeads, size}, {.gap = 8}),
        lse(FATTN_F32, {kBatch, kRows, kHeads}, {.gap = 1}) {}

  void run() {
    fattn_desc* desc = nullptr;
    succeed(fattn_merge_create(out_parts.dtype(), out.extent(3), &desc));
    const Desc owner(desc);
    const std::map<fattn_role, Tensor*> tensors{
        {FATTN_OUT_PARTS, &out_parts}, {FATTN_LSE_PARTS, &lse_parts}, {FATTN_OUT, &out}, {FATTN_LSE, &lse}};
    std::vector<fattn_tensor> arguments;
    for (const auto& [role, tensor] : tensors) {
      succeed(fattn_desc_set_tensor(desc, role, tensor->dtype()));
      tensor->upload(test_device());
      arguments.push_back(tensor->on_device(role));
    }
    succeed(fattn_execute(make_plan(test_device(), desc).get(), arguments.data(), arguments.size(), nullptr,
                          0, nullptr));
    for (const auto& [role, tensor] : tensors) tensor->download();
    judge();
    for (const auto& [role, tensor] : tensors) CHECK(tensor->stray_writes() == "");
  }

  void judge() {
    Expectation expected_out(out, out.dtype()), expected_lse(lse, FATTN_F32);
    for (int64_t n = 0; n < out.size(); ++n) {
      const auto [b, row, head, channel, unused] = out.index_of(n);
      double top = -kInfinity, sum = 0, total = 0, magnitude = 0;
      for (const bool summing : {false, true}) {
        for (int part = 0; part < out_parts.extent(0); ++part) {
          const double part_lse = lse_parts.get({part, b, row, head});
          if (std::isinf(part_lse)) continue;
          top = std::max(top, part_lse);
          if (!summing) continue;
          const double weight = std::exp(part_lse - top),
                       value = out_parts.get({part, b, row, head, channel});
          sum += weight;
          total += weight * value;
          magnitude += weight * std::abs(value);
        }
      }
      const double exact = sum > 0 ? total / sum : 0;
      expected_out.within({b, row, head, channel}, exact,
                          std::abs(round_to(out.dtype(), exact) - exact) + 0x1p-18 * magnitude);
      expected_lse.within({b, row, head}, top + std::log(sum), sum > 0 ? 0x1p-20 * (8 + std::abs(top)) : 0);
    }
    report(expected_out.judge("OUT"));
    report(expected_lse.judge("LSE"));
  }

  Tensor out_parts, lse_parts, out, lse;
};

void check_random(Merge merge, double offset) {
  Random random({merge.out_parts.size()});
  merge.lse_parts.fill([&](const Index&) {
    return random.chance(0.3) ? random.pick({kInfinity, -kInfinity}) : offset + 3 * random.normal();
  });
  merge.out_parts.fill(
      [&](const Index& i) { return std::isinf(merge.lse_parts.get(i)) ? kNaN : random.normal(); });
  CAPTURE(merge.out_parts.extent(0), merge.out.extent(3), offset);
  merge.run();
}

}  // namespace

TEST_CASE("Smoke: merge", "[smoke][serving]") { check_random({FATTN_BF16, FATTN_BF16, 3, 64}, 0); }

TEST_CASE("Merge of any number of parts", "[serving]") {
  for (const int parts : {1, 2, 9, 130}) {
    for (const double offset : {0.0, 1e4, -1e4})
      check_random({FATTN_BF16, FATTN_BF16, parts, 64, {.order = "0132"}}, offset);
  }
  check_random({FATTN_F32, FATTN_F16, 4, 59}, 0);
  check_random({FATTN_F16, FATTN_F32, 4, 256}, 0);
}

TEST_CASE("Merge of empty parts", "[serving]") {
  Merge merge(FATTN_BF16, FATTN_BF16, 2, 64);
  merge.out_parts.fill([](const Index& i) { return i[0] == 1 && i[1] == 1 ? 2 : 0; });
  merge.lse_parts.fill([](const Index& i) { return i[1] == 0 ? -kInfinity : i[0] == 0 ? kInfinity : 1; });
  merge.run();
  CHECK(merge.out.get({0}) == 0);
  CHECK(merge.lse.get({0}) == -kInfinity);
  CHECK(merge.out.get({1}) == 2);
  CHECK(std::abs(merge.lse.get({1}) - 1) < 1e-6);
}
