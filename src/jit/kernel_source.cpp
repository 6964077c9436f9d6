#include "jit/kernel_source.h"

#include <fmt/core.h>

#include <utility>

namespace fattn {

KernelSource::KernelSource(std::string name, std::string header, std::string body, int threads)
    : name_(std::move(name)), header_(std::move(header)), body_(std::move(body)), threads_(threads) {}

KernelSource& KernelSource::set(std::string_view constant, int value) {
  members_ += fmt::format("  static constexpr int {} = {};\n", constant, value);
  return *this;
}

KernelSource& KernelSource::set(std::string_view constant, bool value) {
  members_ += fmt::format("  static constexpr bool {} = {};\n", constant, value);
  return *this;
}

KernelSource& KernelSource::set_type(std::string_view alias, std::string_view type) {
  members_ += fmt::format("  using {} = {};\n", alias, type);
  return *this;
}

KernelSource& KernelSource::define(std::string_view macro, int value) {
  macros_ += fmt::format("#define {} {}\n", macro, value);
  return *this;
}

KernelSource& KernelSource::reserve_shared(int bytes) {
  shared_bytes_ = bytes;
  return *this;
}

KernelSource& KernelSource::keep_resident(int workgroups) {
  resident_ = workgroups;
  return *this;
}

std::string KernelSource::text() const {
  return macros_ + fmt::format(R"(#include "{}"
namespace fattn {{
struct Config {{
  static constexpr int kThreads = {};
  static constexpr int kResident = {};
  static constexpr int kSharedBytes = {};
{}}};
FATTN_KERNEL({}, {}<Config>)
}}
)",
                               header_, threads_, resident_, shared_bytes_, members_, name_, body_);
}

}  // namespace fattn
