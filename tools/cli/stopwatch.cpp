#include "cli/stopwatch.h"

#include <algorithm>
#include <chrono>

#include "api/handles.h"
#include "runtime/card.h"

namespace fattn::cli {
namespace {

// MI300's Infinity Cache, the largest cache in front of any GPU's memory.
constexpr int64_t kLastLevelBytes = int64_t{256} << 20;

std::vector<double> host_times(int repeats, const std::function<void()>& work) {
  std::vector<double> times(repeats);
  for (double& seconds : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return times;
}

// Everything is queued before the first wait, so the host runs ahead and its launch time is not counted.
std::vector<double> device_times(Card& card, const harness::Buffer& evictor, int repeats,
                                 const std::function<void()>& work) {
  std::vector<void*> events(size_t{2} * repeats);
  for (void*& event : events) event = card.create_event();
  for (size_t i = 0; i < events.size(); i += 2) {
    if (evictor.size() > 0) card.fill_zero(evictor.data(), evictor.size(), nullptr);
    card.record(events[i], nullptr);
    work();
    card.record(events[i + 1], nullptr);
  }
  std::vector<double> times;
  for (size_t i = 0; i < events.size(); i += 2)
    times.push_back(card.seconds_between(events[i], events[i + 1]));
  for (void* event : events) card.destroy_event(event);
  return times;
}

}  // namespace

Stopwatch::Stopwatch(fattn_device* device) : device_(device) {
  // The simulator's model starts every launch with empty caches.
  if (device->card && !device->card->facts().product.starts_with("Simulated"))
    evictor_ = {device, static_cast<size_t>(std::max(kLastLevelBytes, 2 * device->target.l2_bytes))};
}

double Stopwatch::median_seconds(int repeats, const std::function<void()>& work) const {
  auto times =
      device_->card ? device_times(*device_->card, evictor_, repeats, work) : host_times(repeats, work);
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

}  // namespace fattn::cli
