#pragma once

#include <functional>

#include "harness/contract.h"
#include "harness/problem.h"

namespace fattn::harness {

// A problem planned on a device. Throws Refusal where the library does not accept it.
class Call {
 public:
  Call(fattn_device* device, Problem& problem);

  const fattn_plan* plan() const { return plan_.get(); }
  const Buffer& workspace() const { return workspace_; }
  std::vector<fattn_tensor> arguments(bool backward = false) const;

  // Poisons the results and the workspace, and copies every tensor to the device.
  void upload();
  // Queues the forward pass, and the backward pass if the case has one.
  void launch(void* stream = nullptr) const;
  void launch_backward(void* stream = nullptr) const;
  void download(void* stream = nullptr);
  void run(void* stream = nullptr);

  // Judges the latest download. Faults come with the case and the plan.
  Verdict verdict();

  // The same, for a case that may be too small a sample for drift: all channels of a row share the roundings
  // of its weights. If it leans, it runs again on other data, and the limit applies to all of those calls
  // together. `after_run` may change their results.
  Verdict pooled_verdict(const std::function<void(Problem&)>& after_run = {});

 private:
  Verdict concluded(Verdict verdict) const;

  fattn_device* device_;
  Problem& problem_;
  Plan plan_;
  Buffer workspace_, backward_workspace_;
};

// Builds, plans, runs and judges.
Verdict check_case(fattn_device* device, const Case& c);

}  // namespace fattn::harness
