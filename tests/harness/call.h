#pragma once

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

 private:
  fattn_device* device_;
  Problem& problem_;
  Plan plan_;
  Buffer workspace_, backward_workspace_;
};

// Builds, plans, runs and judges.
Verdict check_case(fattn_device* device, const Case& c);

}  // namespace fattn::harness
