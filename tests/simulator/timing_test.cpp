// The timing model on kernels whose answers are known: from AMD's tables, published microbenchmarks, or
// counting.

#include <algorithm>
#include <catch2/catch_approx.hpp>
#include <cstdlib>

#include "simulator/support.h"
#include "timing/banks.h"
#include "timing/clock.h"
#include "timing/grid.h"

namespace fattn::sim::timing {
namespace {

using Catch::Approx;

const Options kUnchecked{.checks = Checks::parse("none")};

Launch launch_of(const TestKernel& kernel, u32 groups, u32 threads) {
  return {&choose_kernel(kernel.object),
          {groups, 1, 1},
          {threads, 1, 1},
          0,
          ArgumentList().add(kernel.in.data(), kernel.out.data()).bytes(),
          kernel.buffers.regions()};
}

Estimate model(const Launch& launch, const Card& card) {
  return estimate(launch, record(launch, card, kUnchecked), card);
}

// The cycles that one more copy of `assembly` adds to a stream of them in one wave.
double cycles_each(const std::string& card_name, const std::string& assembly) {
  constexpr int kCopies = 200;
  const Card card = card_named(card_name);
  const TestKernel kernel(
      std::string(card.processor),
      fmt::format(R"(for (u32 i = 0; i < in[0]; ++i) asm volatile(".rept {}\n{}\n.endr" ::: "v63");)",
                  kCopies, assembly));
  const auto cycles = [&](u32 trips) {
    kernel.in[0] = trips;
    return model(launch_of(kernel, 1, kernel.lanes()), card).cycles;
  };
  return (cycles(3) - cycles(2)) / kCopies;
}

TEST_CASE("Streams of instructions take their documented cycles", "[timing]") {
  const std::string small = R"(v_mfma_f32_16x16x16_bf16 v[8:11], v[16:17], v[18:19], v[8:11]\n)";
  const std::string wide = R"(v_mfma_f32_16x16x32_bf16 v[8:11], v[16:19], v[20:23], v[8:11]\n)";
  const std::string wmma = R"(v_wmma_f32_16x16x16_f16 v[8:15], v[16:23], v[24:31], v[8:15]\n)";
  const std::string fma = R"(v_fma_f32 v40, v41, v42, v43\n)";
  const std::string packed = R"(v_pk_fma_f32 v[40:41], v[42:43], v[44:45], v[46:47]\n)";
  const auto [card, assembly, expected] = GENERATE_COPY(table<std::string, std::string, double>({
      {"MI50", "v_dot2_f32_f16 v40, v41, v42, v40", 4},
      {"MI100", "v_mfma_f32_32x32x8f16 a[0:15], v[16:17], v[18:19], a[0:15]", 64},
      {"MI250X die", "v_mfma_f32_16x16x16f16 v[8:11], v[16:17], v[18:19], v[8:11]", 32},
      {"MI300X", "v_mfma_f32_32x32x8_bf16 v[32:47], v[16:17], v[18:19], v[32:47]", 32},
      {"MI300X", small + fma + fma, 16},
      {"MI300X", small + packed, 28},
      {"MI308X", small + fma + fma, 24},
      {"MI355X", wide + fma + fma, 16},
      {"MI355X", wide + packed, 32},
      {"MI300X", "v_exp_f32 v40, v41", 16},
      {"MI355X", "v_exp_f32 v40, v41", 8},
      {"RX 6900 XT", fma, 1},
      {"RX 6900 XT", "v_fma_f32 v40, v40, v42, v43", 5},
      {"RX 7900 XTX", wmma + fma + fma, 34},
      {"RX 7900 XTX", "v_exp_f32 v40, v41", 4},
      {"RX 9070 XT", "v_wmma_f32_16x16x16_f16 v[8:15], v[16:19], v[24:27], v[8:15]", 16},
  }));
  CAPTURE(card, assembly);
  const double cycles = cycles_each(card, assembly);  // may skip, which it cannot do inside a CHECK
  CHECK(cycles == Approx(expected).margin(0.3));
}

TEST_CASE("Only lanes of one phase conflict", "[timing]") {
  const auto cycles = [](Family family, u32 bytes, auto address_of) {
    LdsAccess access{.lanes = ~u64{0}, .bytes = bytes, .transfer = Transfer::kLoad};
    for (u32 lane = 0; lane < kMaxLanes; ++lane) access.address[lane] = address_of(lane);
    const BankCycles found = bank_cycles(access, family, kMaxLanes);
    return std::pair(found.total, found.conflicts);
  };
  CHECK(cycles(Family::kCdna3, 4, [](u32 lane) { return 4 * lane; }) == std::pair(2, 0));
  CHECK(cycles(Family::kCdna3, 4, [](u32) { return 0; }) == std::pair(2, 0));
  CHECK(cycles(Family::kCdna3, 4, [](u32 lane) { return 128 * lane; }) == std::pair(64, 62));
  CHECK(cycles(Family::kCdna3, 16, [](u32 lane) { return 16 * lane; }) == std::pair(8, 0));
  CHECK(cycles(Family::kCdna4, 16, [](u32 lane) { return 16 * lane; }) == std::pair(4, 0));
  // Eight lanes in order fill the banks here, but gfx942 serves lanes 0-3 with 20-23.
  const auto swapped = [](u32 lane) { return 16 * (lane ^ (lane & 16) >> 2); };
  CHECK(cycles(Family::kCdna2, 16, swapped) == std::pair(8, 0));
  CHECK(cycles(Family::kCdna3, 16, swapped) == std::pair(16, 8));
}

TEST_CASE("Workgroups go round the dies and wait for room", "[timing]") {
  const Card card = card_named("MI300X");
  std::vector<Duration> workgroups(304, {100, 150});
  CHECK(schedule_grid(card, {1, 1, 0}, workgroups).end == Approx(100));
  workgroups.push_back({100, 150});
  CHECK(schedule_grid(card, {1, 1, 0}, workgroups).end == Approx(200));
  CHECK(schedule_grid(card, {2, 2, 0}, workgroups).end == Approx(150));
  // All the long ones land on one die.
  std::vector<Duration> uneven(8 * 76, {1, 1});
  for (size_t i = 0; i < uneven.size(); i += 8) uneven[i] = {100, 100};
  CHECK(schedule_grid(card, {1, 1, 0}, uneven).end == Approx(200));
}

TEST_CASE("Registers and LDS limit occupancy", "[timing]") {
  const auto [arch, by_registers, by_lds] =
      GENERATE(table<std::string, int, int>({{"gfx906", 1, 1}, {"gfx942", 2, 1}, {"gfx1100", 3, 3}}));
  const TestKernel kernel(arch, R"(asm volatile("" ::: "v199");)");
  Launch launch = launch_of(kernel, 1, 256);
  CHECK(occupancy_of(launch).workgroups == by_registers);
  launch.dynamic_lds_bytes = 40 << 10;
  CHECK(occupancy_of(launch).workgroups == by_lds);
}

TEST_CASE("Memory limits a stream, and the caches serve shared data", "[timing]") {
  const Card card = card_named(GENERATE("MI300X", "RX 7900 XTX"));
  constexpr u32 kGroups = 4864, kGroupBytes = 64 << 10;
  const TestKernel kernel(std::string(card.processor), R"(
    const auto* from = reinterpret_cast<const Vector<u32, 4>*>(out) + u64{group} * in[0] + thread;
    u32 sum = 0;
    _Pragma("unroll") for (int i = 0; i < 16; ++i) { const auto v = from[256 * i]; sum += v.x ^ v.y ^ v.z ^ v.w; }
    if (sum == 1) in[1] = 1;)",
                          "", kGroups * kGroupBytes / 4);
  const auto gbps = [&](u32 stride) {
    kernel.in[0] = stride;
    return 1e-9 * kGroups * kGroupBytes / model(launch_of(kernel, kGroups, 256), card).seconds;
  };
  const double streamed = gbps(kGroupBytes / 16);
  CHECK(streamed < card.memory_gbps);
  CHECK(streamed > 0.85 * card.memory_gbps);
  CHECK(gbps(0) > 2 * card.memory_gbps);
}

TEST_CASE("A few samples stand for an uneven grid", "[timing]") {
  const std::string arch = FATTN_EACH_FAMILY;
  const TestKernel kernel(arch,
                          R"(for (u32 i = 0; i < in[group]; ++i) { asm volatile("v_nop"); barrier(); })");
  constexpr u32 kGroups = 300;
  for (u32 i = 0; i < kGroups; ++i) kernel.in[i] = i % 7 == 0 ? 0 : i * i % 101;
  const Launch launch = launch_of(kernel, kGroups, 128);
  const Recording recording = record(launch, card_for(kernel.object.target(), 4), kUnchecked);
  CHECK(recording.scouted);
  CHECK(recording.samples.size() < kGroups / 10);
  for (const Trace& sample : recording.samples)
    CHECK(recording.lengths[sample.workgroup] == sample.waves[0].size());
  CHECK(recording.total_steps() == Approx(run(launch, kUnchecked)).epsilon(0.01));
}

TEST_CASE("The profile finds a planted conflict", "[timing]") {
  const TestKernel kernel("gfx942", R"(
    lds[thread] = thread;
    for (u32 i = 0; i < in[0]; ++i)
      asm volatile("ds_read_b32 v40, %0\ns_waitcnt 0" :: "v"(thread % 4 * 128) : "v40", "memory");
    out[thread] = lds[in[1]];)");
  kernel.in[0] = 1000;
  const Launch launch = launch_of(kernel, 1, 64);
  const Card card = card_named("MI300X");
  const Recording recording = record(launch, card, kUnchecked);
  const std::string text =
      profile(launch, card, recording, estimate(launch, recording, card), Detail::kListing);
  CAPTURE(text);
  for (const char* part :
       {"us modelled", "[4.0-way conflict]", "75.0% of LDS cycles", "wave time  LDS result"})
    CHECK(text.find(part) != std::string::npos);
  CHECK_THROWS_AS(detail_named("all"), Fault);
}

TEST_CASE("A timed launch runs every workgroup once", "[timing]") {
  const TestKernel kernel("gfx942", "__atomic_fetch_add(in + group, 1, __ATOMIC_RELAXED);");
  const Card card = card_named("MI300X");
  Clock clock;
  clock.start();
  for (u32 round = 1; round <= 2; ++round) {
    CHECK(clock.run(launch_of(kernel, 100, 1), card, {}) > 1e-6 * card.launch_us);
    CHECK(std::ranges::count(kernel.in, round) == 100);
  }
}

TEST_CASE("A sampled launch still fills its tables", "[timing]") {
  const TestKernel kernel("gfx942", R"(
    if (thread == 0) out[group] = 3 * group;
    for (int i = 0; i < 2000; ++i) asm volatile("v_nop");
    __atomic_fetch_add(in, 1, __ATOMIC_RELAXED);)");
  setenv("FATTN_SIM_SAMPLE", "1", 1);
  Clock clock;
  unsetenv("FATTN_SIM_SAMPLE");
  clock.run(launch_of(kernel, 1000, 1), card_named("MI300X"), kUnchecked);
  CHECK(kernel.in[0] < 50);
  CHECK(std::ranges::count(kernel.out.first(1000), kPoison) == 0);
  CHECK(kernel.out[999] == 2997);
}

}  // namespace
}  // namespace fattn::sim::timing
