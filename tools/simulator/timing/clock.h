#pragma once

#include <map>

#include "timing/profile.h"

namespace fattn::sim::timing {

// Runs the stand-in runtime's launches, and says how long each takes in the model.
class Clock {
 public:
  Clock();  // from FATTN_SIM_SAMPLE and FATTN_SIM_PROFILE

  // Until someone reads the time or a profile, launches are not modelled.
  void start() { running_ = true; }
  // The host has changed memory, which may hold lengths, or has unloaded a kernel.
  void forget() { known_.clear(); }

  double run(const Launch& launch, const Card& card, const Options& options);
  // What the device's name adds, so that it appears beside any figure.
  std::string notice(const Card& card) const;

 private:
  struct Known {
    double seconds;
    bool completed;
  };

  bool samples_ = false;  // leaves most workgroups of a large launch unexecuted
  std::optional<Detail> detail_;
  bool running_ = false;
  std::map<std::tuple<const Kernel*, Dim3, Dim3, u32, std::vector<u8>>, Known> known_;
};

}  // namespace fattn::sim::timing
