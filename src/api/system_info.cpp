#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <nlohmann/json.hpp>

#include "api/handles.h"
#include "cpu/thread_pool.h"
#include "jit/compiler.h"
#include "jit/disk_cache.h"
#include "runtime/card.h"
#include "runtime/environment.h"
#include "runtime/process_state.h"

namespace fattn {
namespace {

using Json = nlohmann::ordered_json;

// What `fill` writes before it fails, and then the failure as "problem".
template <class Fill>
Json section(const Fill& fill) {
  Json report = Json::object();
  try {
    fill(report);
  } catch (const Error& error) {
    report["problem"] = error.what();
  }
  return report;
}

std::string version_text(Platform platform, int version) {
  if (platform == Platform::cuda) return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  return fmt::format("{}.{}.{}", version / 10'000'000, version / 100'000 % 100, version % 100'000);
}

Json card_report(Platform platform, int index) {
  return section([&](Json& report) {
    report["name"] = fmt::format("{}:{}", platform_name(platform), index);
    const Card::Facts& facts = open_card(platform, index).facts();
    report["product"] = facts.product;
    report["target"] = facts.target.name;
    report["compute_units"] = facts.target.compute_units;
    report["memory_bytes"] = facts.memory_bytes;
    const std::lock_guard lock(compile_mutex());
    compiler_of(platform).prepare(facts.target);
  });
}

Json platform_report(Platform platform, Json& devices) {
  Json runtime = section([&](Json& report) {
    const Driver& driver = driver_of(platform);
    report["path"] = driver.path();
    report["version"] = version_text(platform, driver.version());
    const int count = driver.device_count();
    report["gpus"] = count;
    for (int index = 0; index < count; ++index) devices.push_back(card_report(platform, index));
  });
  return {{"runtime", runtime},
          {"compiler", section([&](Json& report) { report["path"] = compiler_of(platform).path(); })}};
}

void check_kernel_driver(Json& report) {
  report["path"] = "/dev/kfd";
  if (access("/dev/kfd", R_OK | W_OK) == 0) return;
  const int error = errno;
  fail(FATTN_NO_DEVICE, "{}. {}", errno_text(error),
       error == ENOENT ? "Load the amdgpu driver; give a container --device /dev/kfd --device /dev/dri"
                       : "Add this user to the group that owns it, usually render or video");
}

void check_cache(Json& report) {
  const DiskCache cache = DiskCache::from_environment();
  report["path"] = cache.folder();
  report["writable"] = cache.writable();
  report["limit_bytes"] = cache.limit_bytes();
  require(cache.problem().empty(), "{}; kernels are kept in memory only", cache.problem());
}

Json variables_set() {
  Json variables = Json::object();
  for (const char* name :
       {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCM_PATH",
        "HSA_OVERRIDE_GFX_VERSION", "GPU_ENABLE_WGP_MODE", "HIPRTC_COMPILE_OPTIONS_APPEND"}) {
    if (const char* value = std::getenv(name)) variables[name] = value;
  }
  return variables;
}

Json system_report() {
  Json devices = Json::array(), report = {{"version", fattn_version()}, {"abi_version", FATTN_ABI_VERSION}};
  report["hip"] = platform_report(Platform::hip, devices);
  report["hip"]["kernel_driver"] = section(check_kernel_driver);
  report["cuda"] = platform_report(Platform::cuda, devices);
  devices.push_back({{"name", "cpu"}, {"target", "cpu"}, {"compute_units", cpu::allowed_cpus()}});
  report["devices"] = devices;
  report["cache"] = section(check_cache);
  report["environment"] = variables_set();
  return report;
}

}  // namespace
}  // namespace fattn

fattn_status fattn_system_info(const char** json) {
  using namespace fattn;
  return guarded([&] {
    thread_local std::string text;
    auto& report = result(json, "json");
    text = system_report().dump(2, ' ', false, Json::error_handler_t::replace);
    report = text.c_str();
  });
}
