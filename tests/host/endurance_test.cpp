#include <dlfcn.h>
#include <fmt/core.h>

#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <thread>

#include "harness/call.h"
#include "host/allocations.h"

// These need two AMD GPUs: tools/simulate gfx942,gfx1100 build/fattn_host_tests

namespace fattn::harness {
namespace {

const Case kSmall{.heads = 1, .head_dim = 32, .queries = {9}, .causal = true};

Device open_gpu(int index) {
  fattn_device* device = nullptr;
  if (fattn_device_open(fmt::format("hip:{}", index).c_str(), &device) == FATTN_NO_DEVICE)
    SKIP(fattn_last_error());
  return Device(device);
}

template <class... Args>
void call_hip(const char* name, Args... args) {
  void* runtime = dlopen("libamdhip64.so.7", RTLD_LAZY | RTLD_NOLOAD);
  if (!runtime) runtime = dlopen("libamdhip64.so.6", RTLD_LAZY | RTLD_NOLOAD);
  REQUIRE(runtime != nullptr);
  REQUIRE(reinterpret_cast<int (*)(Args...)>(dlsym(runtime, name))(args...) == 0);
}

size_t free_device_bytes() {
  size_t free = 0, total = 0;
  call_hip("hipMemGetInfo", &free, &total);
  return free;
}

size_t open_files() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

void plan_and_destroy(int rounds) {
  const Device gpu = open_gpu(0), cpu = open_device("cpu");
  const Desc desc = Problem(kSmall).descriptor();
  for (fattn_device* device : {gpu.get(), cpu.get()}) {
    make_plan(device, desc.get());
    const size_t device_bytes = free_device_bytes(), files = open_files();
    const int64_t before = allocations::live();
    for (int round = 0; round < rounds; ++round) make_plan(device, desc.get());
    const int64_t growth = allocations::live() - before;
    CHECK(growth == 0);
    CHECK(free_device_bytes() == device_bytes);
    CHECK(open_files() == files);
  }
}

TEST_CASE("A thousand plans grow neither host nor device memory", "[endurance]") { plan_and_destroy(1000); }
TEST_CASE("100,000 plans grow neither host nor device memory", "[.full][endurance]") {
  plan_and_destroy(100'000);
}

TEST_CASE("Work on another GPU leaves the current one as it was", "[endurance]") {
  const Device devices[] = {open_gpu(0), open_gpu(1)};
  for (const int current : {0, 1, 0}) {
    call_hip("hipSetDevice", current);
    for (const Device& device : devices) {
      CHECK(check_case(device.get(), kSmall).faults.empty());
      int now = -1;
      call_hip("hipGetDevice", &now);
      CHECK(now == current);
    }
  }
}

TEST_CASE("Sixteen threads plan and execute on several devices", "[endurance][threads]") {
  const Device devices[] = {open_gpu(0), open_gpu(1), open_device("cpu")};
  std::vector<std::string> faults(16);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 16; ++thread) {
    threads.emplace_back([&, thread] {
      try {
        for (int round = 0; round < 6; ++round) {
          Case c = kSmall;
          c.queries = {1 + thread + round};
          faults[thread] += check_case(devices[(thread + round) % 3].get(), c).faults;
        }
      } catch (const Refusal& refusal) {
        faults[thread] += refusal.what();
      }
    });
  }
  threads.clear();
  for (const std::string& fault : faults) CHECK(fault == "");
}

TEST_CASE("Each allocation of planning may fail, and leaks nothing", "[endurance]") {
  const Device gpu = open_gpu(0), cpu = open_device("cpu");
  const Desc desc = Problem(kSmall).descriptor();
  for (fattn_device* device : {gpu.get(), cpu.get()}) {
    make_plan(device, desc.get());
    fattn_attention_set_softcap(nullptr, 0);  // gives the thread's message its buffer
    for (int64_t count = 0;; ++count) {
      fattn_plan* plan = nullptr;
      const int64_t before = allocations::live();
      allocations::fail_after(count);
      const fattn_status status = fattn_plan_create(device, desc.get(), &plan);
      const bool failed = !allocations::failure_pending();
      allocations::fail_after(-1);
      fattn_plan_destroy(plan);
      const int64_t leaked = allocations::live() - before;
      REQUIRE(leaked == 0);
      REQUIRE(status == (failed ? FATTN_OUT_OF_MEMORY : FATTN_OK));
      if (!failed) break;
    }
  }
}

TEST_CASE("Execute allocates nothing", "[endurance]") {
  const Device cpu = open_device("cpu");
  Problem problem(kSmall);
  Call call(cpu.get(), problem);
  call.upload();
  const std::vector<fattn_tensor> tensors = call.arguments();
  const int64_t before = allocations::made();
  const fattn_status status = fattn_execute(call.plan(), tensors.data(), tensors.size(),
                                            call.workspace().data(), call.workspace().size(), nullptr);
  const int64_t made = allocations::made() - before;
  CHECK(status == FATTN_OK);
  CHECK(made == 0);
}

}  // namespace
}  // namespace fattn::harness
