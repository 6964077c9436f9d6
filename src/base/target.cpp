#include "base/target.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"

namespace fattn {
namespace {

constexpr int64_t kMiB = 1 << 20;

// The processors from `first` to `last`, which differ only in their last digit.
struct AmdTargets {
  std::string_view first, last;
  Family family;
  int compute_units;
  int64_t l2_bytes;
};

constexpr AmdTargets kAmd[] = {
    {"gfx906", "gfx906", Family::vega, 60, 4 * kMiB},    {"gfx908", "gfx908", Family::cdna1, 120, 8 * kMiB},
    {"gfx90a", "gfx90a", Family::cdna2, 104, 8 * kMiB},  {"gfx942", "gfx942", Family::cdna3, 304, 4 * kMiB},
    {"gfx950", "gfx950", Family::cdna4, 256, 4 * kMiB},  {"gfx1030", "gfx1036", Family::rdna2, 40, 4 * kMiB},
    {"gfx1100", "gfx1103", Family::rdna3, 48, 6 * kMiB}, {"gfx1150", "gfx1153", Family::rdna3, 20, 2 * kMiB},
    {"gfx1200", "gfx1201", Family::rdna4, 32, 8 * kMiB},
};

// 90 for "sm_90" and "sm_90a"; 0 for a name of another form.
int cuda_capability(std::string_view name) {
  if (!name.starts_with("sm_")) return 0;
  if (name.ends_with('a')) name.remove_suffix(1);
  int capability = 0;
  return std::from_chars(name.data() + 3, name.data() + name.size(), capability).ptr ==
                 name.data() + name.size()
             ? capability
             : 0;
}

}  // namespace

Target target_from_name(std::string_view given) {
  std::string name(given.substr(0, given.find(':')));
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  if (name == "cpu") return {};
  for (const AmdTargets& amd : kAmd) {
    if (name.size() != amd.first.size() || name < amd.first || name > amd.last) continue;
    return {Platform::hip,     amd.family,  name, name.starts_with("gfx9") ? 64 : 32,
            amd.compute_units, amd.l2_bytes};
  }
  const int capability = cuda_capability(name);
  require_support(
      capability >= 80,
      "GPU target '{}' is not supported; the targets are gfx906, gfx908, gfx90a, gfx942, gfx950, gfx1030-36, "
      "gfx1100-03, gfx1150-53, gfx1200-01, and sm_80 or newer",
      given);
  const bool data_centre = capability == 90 || capability / 10 == 10;
  const int shared_bytes = (data_centre ? 227 : capability == 80 ? 163 : 99) << 10;
  if (capability == 90) return {Platform::cuda, Family::hopper, "sm_90a", 32, 132, 50 * kMiB, shared_bytes};
  return {Platform::cuda, Family::ampere, fmt::format("sm_{}", capability), 32, 108, 40 * kMiB, shared_bytes};
}

}  // namespace fattn
