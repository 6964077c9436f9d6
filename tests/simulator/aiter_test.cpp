// AMD wrote these kernels for real cards. If the simulator misread an instruction, they would not compute
// attention.

#include "simulator/aiter.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "simulator/reference.h"
#include "simulator/support.h"

namespace fattn::sim::aiter {
namespace {

std::unique_ptr<CodeObject> load(const std::string& path) {
  return load_code_object(
      fmt::format("{}/hsa/{}.co", outside_folder("FATTN_AITER_DIR", "a checkout of ROCm/aiter"), path));
}

std::string forward_path(const std::string& arch, bool causal) {
  return fmt::format(fmt::runtime(arch == "gfx942" ? "gfx942/fmha_v3_fwd/MI300/fwd_hd128_bf16{}_rtne"
                                                   : "gfx950/fmha_v3_fwd/fwd_hd128_bf16{}"),
                     causal ? "_causal" : "");
}

// Some of these kernels are right on a card by timing alone. Each runs with every check but the one it does
// not pass, and with its waves abreast, as they are on a card.
constexpr std::pair<std::string_view, bool Checks::*> kExemptions[] = {
    // gfx950: loads its second tile of Q over a tile of V with no barrier in between.
    {"fwd_hd128_bf16_causalE", &Checks::lds_races},
    // Every wave loads the same LSE values to the same addresses.
    {"bwd_hd128_bf16", &Checks::lds_races},
    // gfx942: stores the result of a ds_read with a barrier, but no wait, in between.
    {"dq_convert_bf16_rtne", &Checks::waits},
    // Waits for vmcnt(24) with only 23 loads behind the page table's.
    {"pa_bf16", &Checks::waits},
};

void execute(const Launch& launch) {
  Options options;
  options.turn = 16;
  for (const auto& [name, check] : kExemptions) {
    if (launch.kernel->name.find(name) != std::string::npos) options.checks.*check = false;
  }
  run(launch, options);
}

void randomize(Tensors& t) {
  for (const std::span<u16> tensor : {t.q, t.k, t.v, t.d_out}) fill_bf16(tensor);
}

// Calls `visit` with each head's float64 reference and a function that picks that head out of a tensor.
template <class Visit>
void for_each_head(const Tensors& t, Visit visit) {
  const Shape& s = t.shape;
  for (u32 b = 0; b < s.batch; ++b) {
    for (u32 h = 0; h < s.heads; ++h) {
      const auto pick = [&](std::span<const u16> tensor) {
        const u32 heads = tensor.size() / (s.batch * s.length * kHeadDim);
        return read_bf16(tensor.subspan((b * s.length * heads + h / (s.heads / heads)) * kHeadDim), s.length,
                         kHeadDim, heads * kHeadDim);
      };
      const std::span lse = t.lse.subspan((b * s.heads + h) * s.length, s.length);
      visit(Reference(pick(t.q), pick(t.k), pick(t.v), s.causal), pick,
            Matrix{s.length, 1, {lse.begin(), lse.end()}});
    }
  }
}

// bf16 has 8 bits, and probabilities and results are each rounded once. A wrong layout gives errors near 1.
constexpr double kTolerance = 0x1p-7;

TEST_CASE("AITER's forward kernels compute attention", "[aiter]") {
  const std::string arch = GENERATE("gfx942", "gfx950");
  const bool causal = GENERATE(false, true);
  CAPTURE(arch, causal);
  Tensors t({.batch = 2, .heads = 2, .kv_heads = 1, .length = 333, .causal = causal});
  randomize(t);
  execute(forward(choose_kernel(*load(forward_path(arch, causal))), t));
  for_each_head(t, [&](const Reference& reference, auto pick, const Matrix& lse) {
    CHECK(relative_error(pick(t.out), reference.out) < kTolerance);
    CHECK(relative_error(lse, reference.lse) < 1e-5);
  });
}

TEST_CASE("AITER's backward kernels compute the gradients", "[aiter]") {
  const std::string arch = GENERATE("gfx942", "gfx950");
  const bool causal = GENERATE(false, true);
  const u32 atomic_bits = GENERATE(32, 16);
  CAPTURE(arch, causal, atomic_bits);
  const bool gfx942 = arch == "gfx942";
  Tensors t({.batch = 1, .heads = 2, .kv_heads = 1, .length = 320, .causal = causal});
  randomize(t);
  std::ranges::fill(t.dq_sums, 0);
  std::ranges::fill(t.dq, 0);

  const auto part = [&](const std::string& name) {
    return load(fmt::format("{}/fmha_v3_bwd/bwd_hd128_{}", arch, name));
  };
  execute(forward(choose_kernel(*load(forward_path(arch, causal))), t));
  execute(backward_delta(choose_kernel(*part("odo_bf16")), t));
  const std::string name =
      fmt::format("bf16{}_a{}_{}", causal ? "_causal" : "", atomic_bits, gfx942 ? "rtne" : "psskddv");
  execute(backward(choose_kernel(*part(name)), t));
  if (atomic_bits == 32) {
    execute(backward_finish(choose_kernel(*part(gfx942 ? "dq_convert_bf16_rtne" : "dq_convert_bf16")), t));
  } else if (!gfx942) {
    execute(backward_finish(choose_kernel(*part("dq_shuffle")), t, 2));
  }

  for_each_head(t, [&](const Reference& reference, auto pick, const Matrix&) {
    const Reference::Gradients gradients = reference.gradients(pick(t.d_out));
    CHECK(relative_error(pick(t.dq), gradients.dq) < kTolerance);
    CHECK(relative_error(pick(t.dk), gradients.dk) < kTolerance);
    CHECK(relative_error(pick(t.dv), gradients.dv) < kTolerance);
  });
}

TEST_CASE("AITER's paged decode kernels compute attention", "[aiter]") {
  const std::string arch = GENERATE("gfx942", "gfx950");
  CAPTURE(arch);
  constexpr u32 kGroup = 8, kPage = 16, kPages = 64, kPageValues = kPage * kHeadDim;
  Buffers buffers;
  const std::span q = buffers.allocate<u16>(2 * kGroup * kHeadDim), out = buffers.allocate<u16>(q.size());
  const std::span k = buffers.allocate<u16>(2 * kPages * kPageValues), v = buffers.allocate<u16>(k.size());
  const std::span table = buffers.allocate<u32>(2 * kPages), lengths = buffers.allocate<u32>(2);
  for (const std::span tensor : {q, k, v}) fill_bf16(tensor);
  std::iota(table.begin(), table.end(), 0);
  std::shuffle(table.begin(), table.end(), std::minstd_rand());
  lengths[0] = 700;
  lengths[1] = 37;

  const auto object = load(arch + "/pa/pa_bf16_noquant_gqa8_1tg_4w");
  const void* none = nullptr;
  ArgumentList arguments(16);
  arguments.add(out.data(), q.data(), k.data(), v.data(), table.data(), lengths.data(), none, none)
      .add(std::numbers::log2e_v<float> / std::sqrt(float{kHeadDim}), kPages, 1, 2 * kGroup * kHeadDim)
      .add(2 * kPageValues, 2 * kPageValues, 0, kGroup, none);
  execute({&choose_kernel(*object), {1, 2, 1}, {256, 1, 1}, 0, arguments.bytes(), buffers.regions()});

  for (u32 b = 0; b < 2; ++b) {
    // A page of K is (128 / 8, 16 tokens, 8); one of V is (16 tokens / 8, 128, 8).
    std::vector<u16> keys, values;
    for (u32 token = 0; token < lengths[b]; ++token) {
      const u32 page = table[b * kPages + token / kPage] * kPageValues, slot = token % kPage;
      for (u32 d = 0; d < kHeadDim; ++d) {
        keys.push_back(k[page + (d / 8 * kPage + slot) * 8 + d % 8]);
        values.push_back(v[page + (slot / 8 * kHeadDim + d) * 8 + slot % 8]);
      }
    }
    const auto rows = [](std::span<const u16> from, u32 count) {
      return read_bf16(from, count, kHeadDim, kHeadDim);
    };
    const Reference reference(rows(q.subspan(b * kGroup * kHeadDim), kGroup), rows(keys, lengths[b]),
                              rows(values, lengths[b]), false);
    CHECK(relative_error(rows(out.subspan(b * kGroup * kHeadDim), kGroup), reference.out) < kTolerance);
  }
}

}  // namespace
}  // namespace fattn::sim::aiter
