// Each checker meets a planted fault, and the same kernel without it.

#include <algorithm>
#include <bit>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>

#include "simulator/support.h"

namespace fattn::sim {
namespace {

using Catch::Matchers::ContainsSubstring;

#define EACH_MEMORY_MODEL GENERATE("gfx90a", "gfx942", "gfx1100", "gfx1201")

// `body` has a '@' where the two kernels differ.
void plant(const std::string& arch, const std::string& body, const std::string& right,
           const std::string& wrong, const std::string& message, u32 groups = 1,
           const Options& options = {}) {
  CAPTURE(arch, body, right, wrong);
  const auto with = [&](const std::string& text) {
    return std::string(body).replace(body.find('@'), 1, text);
  };
  CHECK(TestKernel(arch, with(right)).run(groups, 128, options) == "");
  CHECK_THAT(TestKernel(arch, with(wrong)).run(groups, 128, options),
             ContainsSubstring(message) && ContainsSubstring("in kernel test"));
}

TEST_CASE("A register used before its wait is caught") {
  const std::string two_loads = R"k(u32 x, y;
      asm volatile("global_load_dword %0, %2, off\n global_load_dword %1, %2, off offset:4\n @\n v_not_b32 %0, %0\n"
                   "s_waitcnt vmcnt(0)" : "=&v"(x), "=&v"(y) : "v"(in));
      out[thread] = x + y;)k";
  for (const char* arch : {"gfx942", "gfx1100"})
    plant(arch, two_loads, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)", "missing wait: v");
  plant("gfx1201", R"(u32 x; lds[thread] = 1; barrier(); out[thread] = lds[0];
      asm volatile("ds_load_b32 %0, %1\n @" : "=v"(x) : "v"(0)); out[thread + 128] = x;)",
        "s_wait_dscnt 0", "s_wait_loadcnt 0\\n s_wait_kmcnt 0", "missing wait: v");
}

TEST_CASE("Scalar loads are not taken to return in order") {
  plant("gfx942", R"k(u32 x, y;
      asm volatile("s_load_dword %0, %2, 0\n s_load_dword %1, %2, 4\n @\n s_not_b32 %0, %0\n s_waitcnt lgkmcnt(0)"
                   : "=&s"(x), "=&s"(y) : "s"(in) : "scc");
      out[thread] = x + y;)k",
        "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(1)", "missing wait: s");
}

TEST_CASE("LDS read before a direct load has landed is caught") {
  plant(
      "gfx942",
      R"(lds[thread + 128] = in[0]; barrier(); out[thread + 128] = lds[255 - thread]; if (thread >= 64) return; u32 x;
      asm volatile("s_mov_b32 m0, 0\n global_load_lds_dword %1, off\n @\n ds_read_b32 %0, %2\n s_waitcnt 0"
                   : "=v"(x) : "v"(in + thread), "v"(4 * thread));
      out[thread] = x;)",
      "s_waitcnt vmcnt(0)", "", "load to LDS address 0x0 may still be in flight");
}

TEST_CASE("LDS races between waves are caught in any order of the waves") {
  const std::string arch = EACH_MEMORY_MODEL;
  const Options options{.seed = GENERATE(1U, 2U, 3U)};
  plant(arch, "lds[thread] = in[thread]; @ out[thread] = lds[127 - thread];", "barrier();", "", "LDS race", 1,
        options);
  plant(arch,
        "lds[thread] = in[thread]; barrier(); out[thread] = lds[127 - thread]; @ lds[thread] = 1; barrier(); "
        "in[thread] = lds[thread ^ 1];",
        "barrier();", "", "LDS race", 1, options);
  // Neighbouring halves of one word are no race.
  plant(arch, "((u16*)lds)[@] = thread; barrier(); out[thread] = lds[thread / 2];",
        "thread % 64 * 2 + thread / 64", "thread % 64", "LDS race", 1, options);
}

TEST_CASE("A barrier does not order an LDS write that is still in flight") {
  plant("gfx942", R"(lds[thread] = 0; barrier();
      asm volatile("ds_write_b32 %0, %0\n @\n s_barrier" : : "v"(4 * thread) : "memory"); out[thread] = lds[127 - thread];)",
        "s_waitcnt lgkmcnt(0)", "", "LDS race");
  plant("gfx1201", R"(lds[thread] = 0; barrier();
      asm volatile("@\n s_wait_dscnt 0\n s_barrier_wait -1" : : "v"(4 * thread) : "memory"); out[thread] = lds[127 - thread];)",
        "ds_store_b32 %0, %0\\n s_wait_dscnt 0\\n s_barrier_signal -1",
        "s_barrier_signal -1\\n ds_store_b32 %0, %0", "LDS race");
}

TEST_CASE("Barrier divergence is caught") {
  const std::string arch = EACH_MEMORY_MODEL;
  plant(arch, "if (thread < @) barrier(); out[thread] = 1;", "128", "64", "barrier divergence: wave");
  plant(arch, "if (thread % 2 < @) barrier(); out[thread] = 1;", "2", "1",
        "barrier divergence: only the lanes");
}

TEST_CASE("Unwritten LDS is caught only if it reaches an output") {
  const std::string arch = EACH_MEMORY_MODEL;
  const std::string body =
      R"(lds[thread] = in[thread]; barrier(); u32 word = lds[2 * thread]; asm volatile("" : "+v"(word));
      const float x = __builtin_bit_cast(float, word); out[thread] += __builtin_bit_cast(u32, @);)";
  // A maximum hides poison from the result, and a product with zero would hide most other values.
  plant(arch, body, "thread < 64 ? x : 0.0f", "__builtin_fmaxf(x, 1.0f)", "unwritten LDS reaches an output");
  plant(arch, body, "thread < 64 ? x : 0.0f", "x * 0.0f", "the first read of unwritten LDS is");

  TestKernel kernel(arch, std::string(body).replace(body.find('@'), 1, "thread < 64 ? 1 : 0"));
  kernel.out[0] = 5;
  REQUIRE(kernel.run(1, 128) == "");
  CHECK(kernel.out[0] == 6);  // the second run, on other LDS contents, stored nothing
}

TEST_CASE("Accesses out of bounds are caught to the byte") {
  const std::string arch = GENERATE("gfx942", "gfx1100");
  plant(arch, "out[thread] = ((u8*)in)[16256 + thread + @];", "0", "1",
        "offset 16384 from the nearest allocation");
  plant(arch, "out[int(thread) - @] = 1;", "0", "1", "out of bounds: 4 bytes at 0x");
  plant(arch, "out[thread] = in[4095 + @];", "0", "1", "s_load_");
  plant(arch, "lds[thread + in[0] + @] = 1; barrier(); out[thread] = lds[255];", "128", "129",
        "LDS address 0x400");
  plant(arch, "volatile u32 stack[8]; stack[in[thread] + @] = 1; out[thread] = stack[7];", "7", "100",
        "scratch address");
}

TEST_CASE("Global data shared by workgroups needs atomics") {
  const std::string arch = EACH_MEMORY_MODEL;
  plant(arch, "out[thread + @] = group;", "128 * group", "127 * group", "global race", 2);
  plant(arch, "((u8*)out)[@] = group;", "group", "group / 2", "global race", 2);
  plant(arch, "u32 x = in[thread + 128 * (@)]; in[thread + 128 * group] = x + 1;", "group", "1 - group",
        "global race", 2);
  plant(arch, "@;", "__hip_atomic_fetch_add(out + thread, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)",
        "out[thread] += 1", "global race", 2);
}

TEST_CASE("A float atomic's compare-and-swap loop is no race") {
  TestKernel kernel(
      FATTN_EACH_FAMILY,
      "__hip_atomic_fetch_add((float*)in + thread % 2, 1.0f, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);");
  REQUIRE(kernel.run(8, 128) == "");
  CHECK(std::bit_cast<float>(kernel.in[1]) == 512);
}

TEST_CASE("The last workgroup may read the others' data after release and acquire") {
  const std::string body =
      R"(if (thread != 0) return; u32* shared = out; asm volatile("" : "+v"(shared)); shared[group] = group;
      if (__hip_atomic_fetch_add(in, 1, @, __HIP_MEMORY_SCOPE_AGENT) == 3) { asm volatile("" ::: "memory"); shared[9] = shared[0] + shared[1] + shared[2] + shared[3]; })";
  plant(EACH_MEMORY_MODEL, body, "__ATOMIC_ACQ_REL", "__ATOMIC_RELEASE", "global race", 4);
  // Each of MI300's dies has its own L2, which only a release writes back.
  plant("gfx942", body, "__ATOMIC_ACQ_REL", "__ATOMIC_ACQUIRE", "global race", 4);
}

TEST_CASE("An unknown instruction stops the run and is named") {
  plant("gfx942", R"(asm volatile("@" : "=v"(out[thread]) : "v"(thread));)", "v_mov_b32 %0, %1",
        "v_lerp_u8 %0, %1, %1, %1", "v_lerp_u8 v");
  plant("gfx942", R"(asm volatile("v_mul_u32_u24 %0, %1, %1 @" : "=v"(out[thread]) : "v"(thread));)", "",
        "clamp", "'clamp' is not modelled");
}

TEST_CASE("Fresh registers, LDS and allocations hold poison") {
  TestKernel kernel(
      "gfx942",
      R"(asm volatile("v_mov_b32 %0, v99" : "=v"(in[0]) : : "v99"); asm volatile("s_mov_b32 %0, s77" : "=s"(in[1]));
      lds[thread] = 0; in[2] = lds[7]; in[3] = out[4095];)");
  REQUIRE(kernel.run(1, 1, {.checks = Checks::parse("all,-unwritten-lds")}) == "");
  CHECK(std::ranges::count(kernel.in, kPoison) == 4);
}

TEST_CASE("The seed decides the order of workgroups and waves") {
  const auto order = [](u64 seed, u32 groups, u32 threads) {
    TestKernel kernel("gfx1100", R"(if (thread % 32 == 0)
        out[__hip_atomic_fetch_add(in, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)] = group + thread / 32;)");
    REQUIRE(kernel.run(groups, threads, {.seed = seed, .threads = 1}) == "");
    return std::vector(kernel.out.begin(), kernel.out.begin() + 8);
  };
  for (const auto& [groups, threads] : {std::pair(8, 32), std::pair(1, 256)}) {
    CHECK(order(1, groups, threads) == order(1, groups, threads));
    CHECK(std::set{order(1, groups, threads), order(2, groups, threads), order(3, groups, threads)}.size() ==
          3);
  }
}

TEST_CASE("A check's name must exist") {
  CHECK_THROWS_WITH(Checks::parse("all,-wait"),
                    ContainsSubstring("no check 'wait'") && ContainsSubstring("waits"));
  CHECK(!Checks::parse("none,waits").barriers);
  CHECK(Checks::parse("none,waits").waits);
}

}  // namespace
}  // namespace fattn::sim
