#include <sys/stat.h>

#include <charconv>
#include <string_view>

#include "api/handles.h"
#include "jit/compiler.h"
#include "runtime/card.h"
#include "runtime/environment.h"

namespace fattn {
namespace {

fattn_device gpu_device(Platform platform, int index) {
  Card& card = open_card(platform, index);
  return {fmt::format("{}:{}", platform_name(platform), index), card.target(), &card};
}

fattn_device cpu_device() { return {"cpu", target_from_name("cpu"), nullptr}; }

// Passes over a GPU that has no kernels, such as an old integrated one listed before the card.
fattn_device best_device() {
  for (const Platform platform : {Platform::hip, Platform::cuda}) {
    for (int index = 0;; ++index) {
      try {
        return gpu_device(platform, index);
      } catch (const Error& error) {
        log_line("passing over {}:{}: {}", platform_name(platform), index, error.what());
        if (error.status() != FATTN_UNSUPPORTED) break;
      }
    }
  }
  return cpu_device();
}

fattn_device named_device(std::string_view name) {
  if (name == "cpu") return cpu_device();
  const std::string_view kind = name.substr(0, name.find(':'));
  const std::string_view digits = kind == name ? "0" : name.substr(kind.size() + 1);
  int index = -1;
  const char* end = std::from_chars(digits.begin(), digits.end(), index).ptr;
  require((kind == "hip" || kind == "cuda") && index >= 0 && end == digits.end(),
          R"(the device name is "{:.80}"; use "hip:N", "cuda:N" or "cpu")", name);
  return gpu_device(kind == "hip" ? Platform::hip : Platform::cuda, index);
}

}  // namespace
}  // namespace fattn

using namespace fattn;

fattn_status fattn_device_open(const char* name, fattn_device** device) {
  return guarded([&] {
    auto& opened = result(device, "device");
    opened = new fattn_device(name ? named_device(name) : best_device());
  });
}

fattn_status fattn_device_open_target(const char* target, fattn_device** device) {
  return guarded([&] {
    auto& opened = result(device, "device");
    const Target parsed = target_from_name(&argument(target, "target"));
    opened = new fattn_device{parsed.name, parsed, nullptr};
  });
}

void fattn_device_close(fattn_device* device) { delete device; }

const char* fattn_device_name(const fattn_device* device) { return device ? device->name.c_str() : ""; }
const char* fattn_device_target(const fattn_device* device) {
  return device ? device->target.name.c_str() : "";
}

fattn_status fattn_add_compiler_folder(const char* folder) {
  return guarded([&] {
    struct stat status{};
    require(stat(&argument(folder, "folder"), &status) == 0 && S_ISDIR(status.st_mode),
            R"(folder is "{}", which is not a folder)", folder);
    add_compiler_folder(folder);
  });
}
