#include "timing/grid.h"

#include <algorithm>
#include <limits>

namespace fattn::sim::timing {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// One unit's workgroups. Each slows in proportion to how many share the unit.
class Residents {
 public:
  explicit Residents(int crowd) : crowd_(crowd) {}

  double busy = 0;
  double next_end = kNever;

  int count() const { return static_cast<int>(running_.size()); }

  void add(Duration duration, double time) {
    advance(time);
    running_.push_back({duration, 1});
    predict();
  }

  void finish_next() {
    advance(next_end);
    running_.erase(running_.begin() + first_);
    predict();
  }

 private:
  struct Running {
    Duration duration;
    double left;  // of 1
  };

  double whole(const Running& running) const {
    const auto [alone, crowded] = running.duration;
    const double share = crowd_ > 1 ? (count() - 1.0) / (crowd_ - 1) : 0;
    return std::max(alone + (crowded - alone) * share, 1.0);
  }

  void advance(double time) {
    for (Running& running : running_) running.left -= (time - now_) / whole(running);
    if (!running_.empty()) busy += time - now_;
    now_ = time;
  }

  void predict() {
    next_end = kNever;
    for (int i = 0; i < count(); ++i) {
      const double end = now_ + std::max(running_[i].left, 0.0) * whole(running_[i]);
      if (end >= next_end) continue;
      next_end = end;
      first_ = i;
    }
  }

  int crowd_;
  int first_ = 0;
  double now_ = 0;
  std::vector<Running> running_;
};

}  // namespace

Schedule schedule_grid(const Card& card, const Spread& spread, std::span<const Duration> workgroups) {
  Schedule schedule{std::vector<double>(workgroups.size())};
  for (int die = 0; die < card.dies; ++die) {
    std::vector<Residents> units((card.units + die) / card.dies, Residents(spread.crowd));
    const auto earliest = [&] { return std::ranges::min_element(units, {}, &Residents::next_end); };
    const auto emptiest = [&] { return std::ranges::min_element(units, {}, &Residents::count); };
    double now = 0;
    for (size_t i = die; i < workgroups.size(); i += card.dies) {
      if (emptiest()->count() == spread.slots) now = std::max(now, earliest()->next_end);
      for (auto unit = earliest(); unit->next_end <= now; unit = earliest()) unit->finish_next();
      emptiest()->add(workgroups[i], now);
      schedule.starts[i] = now;
      now += spread.dispatch_cycles;
    }
    for (Residents& unit : units) {
      for (; unit.count() > 0; unit.finish_next()) schedule.end = std::max(schedule.end, unit.next_end);
      schedule.busy += unit.busy;
    }
  }
  return schedule;
}

}  // namespace fattn::sim::timing
