#include <catch2/catch_test_macros.hpp>
#include <cstring>

#include "harness/library.h"

namespace fattn::harness {
namespace {

void check_fails(fattn_status actual, fattn_status expected, const char* words) {
  INFO(fattn_last_error());
  CHECK(actual == expected);
  CHECK(std::strstr(fattn_last_error(), words) != nullptr);
}

TEST_CASE("A null argument is named", "[boundary]") {
  const Device cpu = open_device("cpu");
  fattn_device* device = nullptr;
  fattn_plan* plan = nullptr;
  void* pointer = nullptr;
  const auto names = [](fattn_status status, const char* name) {
    check_fails(status, FATTN_INVALID_ARGUMENT, (std::string(name) + " is NULL").c_str());
  };
  names(fattn_device_open("cpu", nullptr), "device");
  names(fattn_device_open_target(nullptr, &device), "target");
  names(fattn_system_info(nullptr), "json");
  names(fattn_add_compiler_folder(nullptr), "folder");
  names(fattn_malloc(nullptr, 1, &pointer), "device");
  names(fattn_malloc(cpu.get(), 1, nullptr), "pointer");
  names(fattn_copy_to_host(cpu.get(), nullptr, "x", 1, nullptr), "`to`");
  names(fattn_stream_create(cpu.get(), nullptr), "stream");
  names(fattn_attention_create(FATTN_F16, 1, 1, 64, nullptr), "desc");
  names(fattn_attention_set_causal(nullptr, 1), "desc");
  names(fattn_supported(cpu.get(), nullptr), "desc");
  names(fattn_plan_create(cpu.get(), nullptr, &plan), "desc");
  names(fattn_execute(nullptr, nullptr, 0, nullptr, 0, nullptr), "plan");

  fattn_device_close(nullptr);
  fattn_desc_destroy(nullptr);
  fattn_plan_destroy(nullptr);
  CHECK(fattn_plan_workspace_size(nullptr) == 0);
}

TEST_CASE("Bad device and target names", "[boundary]") {
  fattn_device* device = nullptr;
  for (const char* name : {"", "gpu", "hip:", "hip:-1", "hip:0x", "hip:99999999999", "cpu:1", "gfx942"}) {
    check_fails(fattn_device_open(name, &device), FATTN_INVALID_ARGUMENT, "hip:N");
  }
  check_fails(fattn_device_open("hip:4096", &device), FATTN_NO_DEVICE, "HIP");
  for (const char* name : {"gfx803", "gfx942 -O0", "../gfx942", "gfx103/", "sm_75"}) {
    check_fails(fattn_device_open_target(name, &device), FATTN_UNSUPPORTED, name);
  }
  CHECK(device == nullptr);
}

TEST_CASE("A compilation target has no memory, and its plans do not execute", "[boundary]") {
  fattn_device* opened = nullptr;
  succeed(fattn_device_open_target("gfx90a:xnack-", &opened));
  Device device(opened);
  CHECK(std::string(fattn_device_target(opened)) == "gfx90a");
  void* pointer = nullptr;
  check_fails(fattn_malloc(opened, 1, &pointer), FATTN_INVALID_ARGUMENT, "compilation target");

  fattn_desc* desc = nullptr;
  succeed(fattn_merge_create(FATTN_F16, 64, &desc));
  const Plan plan = make_plan(opened, Desc(desc).get());
  device.reset();
  const fattn_tensor tensor{};
  check_fails(fattn_execute(plan.get(), &tensor, 1, nullptr, 0, nullptr), FATTN_INVALID_ARGUMENT, "gfx90a");
}

TEST_CASE("A setter of another operation is refused", "[boundary]") {
  fattn_desc* desc = nullptr;
  succeed(fattn_merge_create(FATTN_F16, 64, &desc));
  check_fails(fattn_attention_set_causal(Desc(desc).get(), 1), FATTN_INVALID_ARGUMENT, "attention");
}

TEST_CASE("Memory makes the round trip, and too much of it is a status", "[boundary]") {
  for (const char* name : {"cpu", static_cast<const char*>(nullptr)}) {
    const Device device = open_device(name);
    const Stream stream = make_stream(device.get());
    const Buffer buffer(device.get(), 6);
    CHECK(reinterpret_cast<uintptr_t>(buffer.data()) % 256 == 0);
    char back[6] = {};
    succeed(fattn_copy_to_device(device.get(), buffer.data(), "hello", 6, stream.get()));
    succeed(fattn_copy_to_host(device.get(), back, buffer.data(), 6, stream.get()));
    CHECK(std::string(back) == "hello");
    void* pointer = &back;
    check_fails(fattn_malloc(device.get(), size_t{1} << 63, &pointer), FATTN_OUT_OF_MEMORY,
                "9223372036854775808");
    CHECK(pointer == nullptr);
  }
}

}  // namespace
}  // namespace fattn::harness
