// LayerNorm and RMSNorm, forward and backward.

#include <algorithm>
#include <cmath>

#include "harness/norm_problem.h"
#include "harness/random.h"
#include "support.h"

using namespace fattn::harness;

namespace {

constexpr fattn_dtype kF16 = FATTN_F16, kBF16 = FATTN_BF16, kF32 = FATTN_F32;

void check_norm(const NormCase& c) { report(NormProblem(c).check(test_device())); }

NormCase prenorm(int hidden, int64_t rows = 11) {
  return {.hidden = hidden, .rows = {rows}, .bias = kBF16, .residual = kBF16, .residual_out = kBF16};
}

NormCase with_every_option(fattn_dtype dtype, int hidden, int64_t rows) {
  return {.dtype = dtype,
          .hidden = hidden,
          .rows = {rows},
          .zero_centered = true,
          .weight = kF32,
          .bias = kF32,
          .residual = kF32,
          .residual_out = kF32,
          .row_scale = dtype,
          .parallel = true,
          .dropout = 0.25F};
}

fattn_status support_for(const NormCase& c, fattn_role declared, fattn_dtype dtype) {
  const Desc desc = NormProblem(c).descriptor();
  succeed(fattn_desc_set_tensor(desc.get(), declared, dtype));
  return fattn_supported(test_device(), desc.get());
}

}  // namespace

TEST_CASE("A norm with a residual, and one of each head", "[norm][smoke]") {
  check_norm(prenorm(2560, 5));
  check_norm({.dtype = kF16, .hidden = 64, .rows = {9, 5}, .rms = true});
}

TEST_CASE("Norms of rows from one column to the most", "[norm]") {
  for (const int hidden : {1, 8, 111, 128, 384, 1001, 8192})
    check_norm(prenorm(hidden, hidden > 1000 ? 3 : 70));
  check_norm(prenorm(65536, 2));
  check_norm({.dtype = kF16, .hidden = 9001, .rows = {2}, .rms = true});
}

TEST_CASE("Norms with every option", "[norm]") {
  check_norm(with_every_option(kF16, 776, 13));
  NormCase c = with_every_option(kBF16, 20008, 2);
  c.rms = c.host_rng = true;
  check_norm(c);
}

TEST_CASE("Norms of mixed types", "[norm]") {
  check_norm({.dtype = kF32, .hidden = 100, .bias = kF16});
  check_norm({.hidden = 1024, .rms = true, .out = kF16, .residual_out = kF32, .weight_gradients = kF32});
}

TEST_CASE("Norms of strided rows, and in place", "[norm]") {
  NormCase c = prenorm(128);
  c.rows = {3, 5, 4};
  c.layout = {.order = "2013", .gap = 8, .reversed = "1"};
  check_norm(c);
  c.in_place = true;
  check_norm(c);
  c.layout = {.order = "3012", .offset = 1, .step = 2};
  c.aligned = false;
  check_norm(c);
  for (const int hidden : {111, 384, 1001, 65536}) {
    c = prenorm(hidden, 3);
    c.in_place = true;
    check_norm(c);
  }
}

TEST_CASE("LayerNorm is accurate when the mean is large against the spread", "[norm]") {
  for (const double spread : {1.0, 0.0}) {
    check_norm({.dtype = kF32, .hidden = 100, .bias = kF16, .mean = 123456.7, .spread = spread});
    check_norm({.dtype = kF16, .hidden = 5120, .rows = {3}, .mean = 2000, .spread = spread});
  }
}

TEST_CASE("Weight gradients over many rows repeat bit for bit", "[norm]") {
  NormCase c = prenorm(8, 70001);
  c.weight_gradients = kF32;
  NormProblem problem(c);
  report(problem.check(test_device()));
  const Plan plan = make_plan(test_device(), problem.descriptor().get());
  const std::vector<uint64_t> weight = problem.backward[FATTN_DWEIGHT].all_bits(),
                              bias = problem.backward[FATTN_DBIAS].all_bits();
  for (int run = 0; run < 2; ++run) {
    problem.backward[FATTN_DWEIGHT].poison();
    problem.backward[FATTN_DBIAS].poison();
    problem.backward.run(test_device(), plan.get(), true);
    CHECK((problem.backward[FATTN_DWEIGHT].all_bits() == weight));
    CHECK((problem.backward[FATTN_DBIAS].all_bits() == bias));
  }
}

TEST_CASE("A norm of no rows writes only zero weight gradients", "[norm]") { check_norm(prenorm(384, 0)); }

TEST_CASE("A norm's dropout masks have their rate, and depend on the state and the position alone",
          "[norm]") {
  const auto masks_on = [](fattn_device* device, const NormCase& c) {
    NormProblem problem(c);
    report(problem.check(device));
    return std::pair{problem.forward.values(FATTN_DROPOUT_MASK), problem.forward.values(FATTN_DROPOUT_MASK1)};
  };
  NormCase c = with_every_option(kF16, 776, 24);
  const auto masks = masks_on(open_device("cpu").get(), c);
  const auto size = static_cast<double>(masks.first.size());
  for (const auto& mask : {masks.first, masks.second}) {
    CHECK(std::abs(static_cast<double>(std::ranges::count(mask, 0)) - 0.25 * size) <
          4.5 * std::sqrt(size * 0.25 * 0.75));
  }
  CHECK((masks.first != masks.second));
  c.rows = {4, 6};
  c.host_rng = true;
  CHECK((masks_on(test_device(), c) == masks));
  c.seed = 1;
  CHECK((masks_on(test_device(), c).first != masks.first));
}

TEST_CASE("A norm's descriptor is refused by name", "[norm][refusal]") {
  fattn_desc* desc = nullptr;
  check_refusal(fattn_layer_norm_create(kBF16, 65537, &desc), FATTN_INVALID_ARGUMENT,
                {"hidden_size", "65537"});
  check_refusal(fattn_rms_norm_create(FATTN_I32, 64, &desc), FATTN_UNSUPPORTED, {"dtype", "i32"});
  const Desc norm = NormProblem({}).descriptor();
  check_refusal(fattn_norm_set_epsilon(norm.get(), -1), FATTN_INVALID_ARGUMENT, {"epsilon", "-1"});
  check_refusal(fattn_rotary_set_conjugate(norm.get(), 1), FATTN_INVALID_ARGUMENT, {"rotary"});
  succeed(fattn_desc_set_dropout(norm.get(), 0.5F));
  check_refusal(fattn_supported(test_device(), norm.get()), FATTN_INVALID_ARGUMENT, {"FATTN_RNG_STATE"});
  check_refusal(support_for({}, FATTN_RESIDUAL, kBF16), FATTN_INVALID_ARGUMENT, {"FATTN_RESIDUAL_OUT"});
  check_refusal(support_for({}, FATTN_BIAS1, kBF16), FATTN_INVALID_ARGUMENT,
                {"FATTN_BIAS1", "FATTN_WEIGHT1"});
  check_refusal(support_for({}, FATTN_X1, kF16), FATTN_UNSUPPORTED, {"FATTN_X1", "f16", "bf16"});
  check_refusal(support_for({}, FATTN_SINKS, kF32), FATTN_INVALID_ARGUMENT, {"FATTN_SINKS"});
  check_refusal(support_for({.candidate = 99}, FATTN_X, kBF16), FATTN_UNSUPPORTED, {"candidate", "99"});
}

TEST_CASE("A norm's tensors are refused by name", "[norm][refusal]") {
  NormProblem problem(prenorm(384));
  const Plan plan = make_plan(test_device(), problem.descriptor().get());
  const Buffer workspace(test_device(), fattn_plan_workspace_size(plan.get()));
  const auto check_with = [&](fattn_role role, const Tensor& tensor, const std::vector<std::string>& words) {
    Operands operands = problem.forward;
    operands.add(role, tensor);
    const std::vector<fattn_tensor> arguments = operands.upload(test_device());
    check_refusal(fattn_execute(plan.get(), arguments.data(), arguments.size(), workspace.data(),
                                workspace.size(), nullptr),
                  FATTN_INVALID_ARGUMENT, words);
  };
  check_with(FATTN_X, {kBF16, {11, 392}}, {"FATTN_X", "392", "hidden_size = 384"});
  check_with(FATTN_X, {kBF16, {384}}, {"FATTN_X", "rank 1"});
  check_with(FATTN_RESIDUAL, {kBF16, {10, 384}}, {"FATTN_RESIDUAL", "rows = 11"});
  check_with(FATTN_WEIGHT, {kF32, {384}}, {"FATTN_WEIGHT", "f32", "bf16"});
  check_with(FATTN_OUT, {kBF16, {11, 384}, {.repeated = "0"}}, {"FATTN_OUT", "stride 0"});
  check_with(FATTN_BIAS, {kBF16, {384}, {.offset = 1}}, {"FATTN_BIAS", "alignment"});
}

TEST_CASE("Every candidate of a norm, at the sizes that take the most registers", "[norm][.full]") {
  for (const int hidden : {384, 2049, 4096, 8192, 12288, 16384}) {
    for (NormCase c :
         {prenorm(hidden, 3), with_every_option(kF32, hidden, 3), NormCase{.hidden = hidden, .rms = true}}) {
      for (c.candidate = 0; support_for(c, FATTN_X, c.dtype) == FATTN_OK; ++c.candidate) check_norm(c);
      CHECK(c.candidate > 0);
    }
  }
}

TEST_CASE("Norms with random options", "[norm][.full]") {
  for (int seed = 0; seed < 40; ++seed) {
    Random random({seed, setting("FATTN_TEST_SEED", 0)});
    const auto type = [&] { return random.pick({kF16, kBF16, kF32}); };
    const auto optional = [&] { return random.chance(0.5) ? type() : kAbsent; };
    const int hidden = static_cast<int>(std::exp2(1 + 12 * random.uniform())) * random.pick({1, 8, 8});
    NormCase c{.dtype = type(),
               .hidden = hidden,
               .rows = {random.between(1, 3), random.between(1, 1 + 8000 / hidden)},
               .rms = random.chance(0.5),
               .zero_centered = random.chance(0.3),
               .weight = optional(),
               .bias = optional(),
               .out = optional(),
               .residual = optional(),
               .residual_out = type(),
               .row_scale = optional(),
               .parallel = random.chance(0.3),
               .dropout = random.pick({0.0F, 0.0F, 0.4F}),
               .layout = {.gap = random.pick({0, 16})},
               .seed = seed};
    CAPTURE(seed);
    check_norm(c);
  }
}
