#include "harness/call.h"

#include "harness/roles.h"
#include "harness/verify.h"

namespace fattn::harness {

Call::Call(fattn_device* device, Problem& problem)
    : device_(device),
      problem_(problem),
      plan_(make_plan(device, problem.descriptor().get())),
      workspace_(device, fattn_plan_workspace_size(plan())),
      backward_workspace_(device, fattn_plan_backward_workspace_size(plan())) {}

std::vector<fattn_tensor> Call::arguments(bool backward) const {
  std::vector<fattn_tensor> arguments;
  for (const auto& [role, tensor] : problem_.tensors()) {
    if (is_gradient(role) && !backward) continue;
    arguments.push_back(role == FATTN_RNG_STATE_HOST ? tensor.on_host(role) : tensor.on_device(role));
  }
  return arguments;
}

void Call::upload() {
  for (auto& [role, tensor] : problem_.tensors()) {
    if (is_result(role)) tensor.poison();
    tensor.upload(device_);
  }
  workspace_.poison();
  backward_workspace_.poison();
}

void Call::launch(void* stream) const {
  const std::vector<fattn_tensor> tensors = arguments();
  succeed(
      fattn_execute(plan(), tensors.data(), tensors.size(), workspace_.data(), workspace_.size(), stream));
  if (problem_.spec().backward) launch_backward(stream);
}

void Call::launch_backward(void* stream) const {
  const std::vector<fattn_tensor> tensors = arguments(true);
  succeed(fattn_execute_backward(plan(), tensors.data(), tensors.size(), backward_workspace_.data(),
                                 backward_workspace_.size(), stream));
}

void Call::download(void* stream) {
  succeed(fattn_stream_synchronize(device_, stream));
  for (auto& [role, tensor] : problem_.tensors()) tensor.download();
}

void Call::run(void* stream) {
  upload();
  launch(stream);
  download(stream);
}

Verdict Call::verdict() { return concluded(verify(problem_)); }

Verdict Call::pooled_verdict(const std::function<void(Problem&)>& after_run) {
  constexpr int kPooledCalls = 32;
  Verdict verdict = verify(problem_);
  if (!verdict.passed() || verdict.drift_faults().empty()) return concluded(verdict);
  Case other = problem_.spec();
  for (int calls = 1; calls < kPooledCalls; ++calls) {
    ++other.seed;
    Problem problem(other);
    Call(device_, problem).run();
    if (after_run) after_run(problem);
    verdict.add(verify(problem));
  }
  return concluded(verdict);
}

Verdict Call::concluded(Verdict verdict) const {
  verdict.faults += verdict.drift_faults();
  if (verdict.passed()) return verdict;
  verdict.faults += "case: " + to_string(problem_.spec()) + "\nplan on " + fattn_device_target(device_) +
                    ": " + fattn_plan_describe(plan()) + "\n";
  return verdict;
}

Verdict check_case(fattn_device* device, const Case& c) {
  Problem problem(c);
  Call call(device, problem);
  call.run();
  return call.verdict();
}

}  // namespace fattn::harness
