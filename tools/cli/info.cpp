#include "cli/info.h"

#include <fmt/core.h>

#include "cli/commands.h"

namespace fattn::cli {
namespace {

void print_row(std::string_view title, const std::string& found, const Json& part) {
  const std::string problem = part.value("problem", "");
  fmt::print("{:<14}{}{}{}\n", title, found, found.empty() || problem.empty() ? "" : ": ", problem);
}

void print_library(std::string_view title, const Json& part) {
  std::string found = part.value("path", "");
  if (part.contains("version")) found += fmt::format(", version {}", part.value("version", ""));
  if (part.contains("gpus")) found += fmt::format(", GPUs: {}", part.value("gpus", 0));
  print_row(title, found, part);
}

void print_device(const Json& device) {
  std::string found;
  if (device.contains("product")) {
    found = fmt::format("{}, {}, {} compute units, {:.0f} GiB", device.value("product", ""),
                        device.value("target", ""), device.value("compute_units", 0),
                        device.value("memory_bytes", 0.0) / (1 << 30));
  } else if (device.contains("compute_units")) {
    found = fmt::format("{} threads", device.value("compute_units", 0));
  }
  print_row(device.value("name", ""), found, device);
}

}  // namespace

Json system_info() {
  const char* text = nullptr;
  harness::succeed(fattn_system_info(&text));
  return Json::parse(text);
}

void print_system_info(const Json& report) {
  fmt::print("{:<14}{}, ABI {}\n", "libfattn", report.value("version", ""), report.value("abi_version", 0));
  print_library("HIP runtime", report["hip"]["runtime"]);
  print_library("hipRTC", report["hip"]["compiler"]);
  print_library("AMD driver", report["hip"]["kernel_driver"]);
  print_library("CUDA driver", report["cuda"]["runtime"]);
  print_library("NVRTC", report["cuda"]["compiler"]);
  const Json& cache = report["cache"];
  const bool read_only = !cache.contains("problem") && !cache.value("writable", false);
  print_row("cache", cache.value("path", "") + (read_only ? " (read-only)" : ""), cache);
  for (const auto& variable : report["environment"].items()) {
    fmt::print("{:<14}{}={}\n", "variable", variable.key(), variable.value().get<std::string>());
  }
  for (const Json& device : report["devices"]) print_device(device);
}

bool info(bool json) {
  (json ? print_json : print_system_info)(system_info());
  return true;
}

}  // namespace fattn::cli
