#include "machine/launch.h"

#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "isa/syntax.h"
#include "machine/workgroup.h"

namespace fattn::sim {
namespace {

// Gives the thread the kernel's floating-point mode, whatever the host program had set.
class FloatMode {
 public:
  explicit FloatMode(bool flush_subnormals) : saved_(_mm_getcsr()) {
    constexpr u32 kFlushInputsAndResults = 0x8040;
    _mm_setcsr(_MM_MASK_MASK | (flush_subnormals ? kFlushInputsAndResults : 0));
  }
  ~FloatMode() { _mm_setcsr(saved_); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
  u32 saved_;
};

std::vector<u64> workgroup_order(const Launch& launch, const Options& options) {
  if (options.workgroups) return *options.workgroups;
  std::vector<u64> order(launch.workgroups());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(options.seed));
  return order;
}

}  // namespace

Checks Checks::parse(std::string_view list) {
  constexpr std::pair<std::string_view, bool Checks::*> kNames[] = {{"waits", &Checks::waits},
                                                                    {"lds-races", &Checks::lds_races},
                                                                    {"lds-bounds", &Checks::lds_bounds},
                                                                    {"unwritten-lds", &Checks::unwritten_lds},
                                                                    {"global-races", &Checks::global_races},
                                                                    {"barriers", &Checks::barriers},
                                                                    {"operands", &Checks::operands}};
  Checks checks;
  for (std::string_view word : split_words(list)) {
    const bool on = !strip_prefix(word, "-") && word != "none";
    bool found = false;
    std::string known = "all, none";
    for (const auto& [name, member] : kNames) {
      known += fmt::format(", {}", name);
      if (word != name && word != "all" && word != "none") continue;
      checks.*member = on;
      found = true;
    }
    if (!found) fail("there is no check '{}'; these exist: {}", word, known);
  }
  return checks;
}

std::optional<u64> environment_number(const char* name, u64 least) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  const std::string_view text = value;
  u64 number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < least) {
    fail("{} is '{}', but must be a whole number of at least {}", name, text, least);
  }
  return number;
}

Options Options::from_environment() {
  Options options;
  if (const char* checks = std::getenv("FATTN_SIM_CHECKS")) options.checks = Checks::parse(checks);
  options.seed = environment_number("FATTN_SIM_SEED", 0).value_or(options.seed);
  options.threads = static_cast<int>(environment_number("FATTN_SIM_THREADS", 1).value_or(0));
  return options;
}

std::optional<std::string> launch_problem(const Launch& launch) {
  constexpr Dim3 kLargestGrid{0x7fffffff, 65536, 65536};
  const Kernel& kernel = *launch.kernel;
  for (size_t axis = 0; axis < 3; ++axis) {
    const u32 groups = launch.grid[axis];
    const u32 threads = launch.block[axis];
    if (groups == 0 || threads == 0 || groups > kLargestGrid[axis] || threads > 1024 ||
        u64{groups} * threads > UINT32_MAX) {
      return fmt::format("{} workgroups of {} threads along {} are outside the limits", groups, threads,
                         "xyz"[axis]);
    }
  }
  if (launch.threads() > kernel.max_threads) {
    return fmt::format("a workgroup has {} threads, but the kernel allows {}", launch.threads(),
                       kernel.max_threads);
  }
  const u64 lds_bytes = u64{kernel.lds_bytes} + launch.dynamic_lds_bytes;
  if (const u32 limit = kernel.object->target().lds_bytes(); lds_bytes > limit) {
    return fmt::format("a workgroup asks for {} bytes of LDS, but the device has {}", lds_bytes, limit);
  }
  return std::nullopt;
}

u64 run(const Launch& launch, const Options& options) {
  if (const auto problem = launch_problem(launch)) fail("{}: {}", launch.kernel->name, *problem);
  Dispatch dispatch(launch, options);
  const std::vector<u64> order = workgroup_order(launch, options);

  std::atomic<size_t> next = 0;
  std::atomic<u64> executed = 0;
  std::once_flag first_fault;
  std::exception_ptr fault;
  const auto work = [&] {
    try {
      const FloatMode mode(dispatch.flushes_subnormals());
      Workgroup workgroup(dispatch);
      for (size_t i = next++; i < order.size(); i = next++) executed += workgroup.run(order[i]);
    } catch (...) {
      next = order.size();
      std::call_once(first_fault, [&] { fault = std::current_exception(); });
    }
  };
  {
    const size_t cores = options.threads > 0 ? options.threads : std::thread::hardware_concurrency();
    const size_t threads = options.observer != nullptr ? 1 : std::min(cores, order.size());
    std::vector<std::jthread> others;
    for (size_t i = 1; i < threads; ++i) others.emplace_back(work);
    work();
  }
  if (fault) std::rethrow_exception(fault);
  return executed;
}

}  // namespace fattn::sim
