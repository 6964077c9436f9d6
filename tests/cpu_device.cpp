// What only the CPU device has: its pool of threads, its rounds of tasks, and fp32.

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/generators/catch_generators.hpp>
#include <filesystem>
#include <future>

#include "support.h"

namespace fattn::harness {
namespace {

void check_on_cpu(const Case& c) { report(check_case(open_device("cpu").get(), c)); }

// Long enough to wake the workers, and to be split among them.
Case decode() { return {.dtype = FATTN_F32, .heads = 4, .kv_heads = 1, .queries = {1}, .keys = {1500}}; }

int count_threads() {
  return static_cast<int>(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

cpu_set_t this_cpu() {
  cpu_set_t mask{};
  CPU_SET(sched_getcpu(), &mask);
  return mask;
}

int exit_code_in_child(const cpu_set_t& mask, const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    sched_setaffinity(0, sizeof mask, &mask);
    _exit(body());
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WIFEXITED(status));
  return WEXITSTATUS(status);
}

}  // namespace

TEST_CASE("Concurrent callers share the CPU's threads and repeat bit for bit", "[.cpu]") {
  const Device cpu = open_device("cpu");
  const auto repeat = [&] {
    Problem problem(decode());
    Call call(cpu.get(), problem);
    call.run();
    Verdict verdict = call.verdict();
    const auto first = problem[FATTN_OUT].all_bits();
    for (int run = 0; run < 100; ++run) {
      call.run();
      if (problem[FATTN_OUT].all_bits() != first) verdict.faults += "a run gave other bits\n";
    }
    return verdict;
  };
  std::vector<std::future<Verdict>> callers;
  while (callers.size() < 4) callers.push_back(std::async(std::launch::async, repeat));
  for (auto& caller : callers) report(caller.get());
}

TEST_CASE("A forked child runs its parent's plan on the CPUs that it may use", "[.cpu][fork]") {
  const Device cpu = open_device("cpu");
  Problem problem(decode());
  Call call(cpu.get(), problem);
  call.run();
  const auto parents = problem[FATTN_OUT].all_bits();

  cpu_set_t mask;
  REQUIRE(sched_getaffinity(0, sizeof mask, &mask) == 0);
  if (GENERATE(false, true)) mask = this_cpu();
  enum { kRight, kOtherBits, kOtherThreadCount };
  CHECK(kRight == exit_code_in_child(mask, [&] {
          call.run();
          if (problem[FATTN_OUT].all_bits() != parents) return kOtherBits;
          return count_threads() == CPU_COUNT(&mask) ? kRight : kOtherThreadCount;
        }));
}

TEST_CASE("The CPU's gradients have the same bits on any number of threads", "[.cpu][fork]") {
  const Device cpu = open_device("cpu");
  Problem problem({.dtype = FATTN_F32,
                   .heads = 2,
                   .head_dim = 16,
                   .queries = {200, 100},
                   .left = 140,
                   .bias = FATTN_F32,
                   .broadcast = GENERATE("", "01", "2", "013"),
                   .backward = true,
                   .dbias = true,
                   .batch_invariant = true});
  Call call(cpu.get(), problem);
  const auto gradients = [&] {
    call.run();
    return std::vector{problem[FATTN_DQ].all_bits(), problem[FATTN_DK].all_bits(),
                       problem[FATTN_DV].all_bits(), problem[FATTN_DBIAS].all_bits()};
  };
  const auto on_all_threads = gradients();
  report(call.verdict());
  CHECK(0 == exit_code_in_child(this_cpu(), [&] { return gradients() != on_all_threads; }));
}

// The values of a row share its rounding errors, which in f32 are several u. Only many rows average them out.
TEST_CASE("f32 does not drift", "[.cpu][f32-drift]") {
  Case c{.dtype = FATTN_F32, .head_dim = 4, .queries = std::vector<int>(2000, 24), .backward = true};
  check_on_cpu(c);
  c.softcap = 5;
  c.sinks = true;
  c.splits = 2;
  check_on_cpu(c);
}

TEST_CASE("The CPU takes more tasks and more parts than one round holds", "[.cpu]") {
  check_on_cpu({.heads = 4,
                .head_dim = 8,
                .queries = std::vector<int>(600, 2),
                .packed_queries = true,
                .packed_keys = true,
                .backward = true});
  check_on_cpu({.heads = 3, .head_dim = 8, .queries = {200, 130}, .splits = 128});
}

TEST_CASE("The CPU's tiles, panels and blocks meet at any row", "[.cpu]") {
  const fattn_dtype dtype = GENERATE(FATTN_F32, FATTN_F16);
  check_on_cpu({.dtype = dtype,
                .heads = 1,
                .head_dim = 20,
                .value_dim = 41,
                .queries = {1, 2, 5, 6, 11, 12, 17, 25, 49, 65, 193},
                .keys = {33, 7, 129, 128, 1, 9, 64, 3, 130, 65, 257},
                .packed_queries = true,
                .packed_keys = true,
                .causal = true,
                .left = 150,
                .backward = true});
}

}  // namespace fattn::harness
