// The host time of a call, less the driver's: plans execute on a GPU whose every method returns at once.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "api/handles.h"
#include "harness/call.h"
#include "harness/idle_gpu.h"

namespace fattn {
namespace {

template <class Work>
double nanoseconds(Work work) {
  constexpr int kRounds = 20, kCalls = 10000;
  std::chrono::duration<double, std::nano> least = std::chrono::hours(1);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) work();
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count() / kCalls;
}

void time_case(fattn_device* cpu, const char* name, const harness::Case& c) {
  harness::Problem problem(c);
  harness::Call call(cpu, problem);
  call.upload();
  const std::vector<fattn_tensor> tensors = call.arguments(c.backward);
  for (const char* target : {"gfx942", "sm_90a"}) {
    harness::IdleGpu gpu(target_from_name(target));
    const auto operation = make_operation(problem.descriptor()->descriptor, gpu.target());
    const std::vector<Function> functions(operation->kernels().size());
    const Pass pass = c.backward ? Pass::backward : Pass::forward;
    std::vector<char> workspace(operation->workspace_size(pass));
    fmt::print("{}, {}: {:.0f} ns\n", name, target, nanoseconds([&] {
                 operation->execute(pass, {tensors, workspace.data(), nullptr, &gpu, functions});
               }));
  }
}

// The bindings time the same call.
void time_empty_batch(fattn_device* cpu) {
  fattn_desc* created = nullptr;
  harness::succeed(fattn_attention_create(FATTN_F16, 1, 1, 64, &created));
  const harness::Desc desc(created);
  harness::succeed(fattn_attention_set_bounds(created, 1, 4, 4, 0));
  const harness::Plan plan = harness::make_plan(cpu, created);
  const harness::Buffer workspace(cpu, fattn_plan_workspace_size(plan.get()));
  std::vector<fattn_tensor> tensors;
  for (const fattn_role role : {FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT})
    tensors.push_back({nullptr, role, FATTN_F16, 4, {0, 4, 1, 64}, {256, 64, 64, 1}});
  fmt::print("empty batch from C: {:.0f} ns\n", nanoseconds([&] {
               harness::succeed(fattn_execute(plan.get(), tensors.data(), tensors.size(), workspace.data(),
                                              workspace.size(), nullptr));
             }));
}

}  // namespace
}  // namespace fattn

int main() {
  using namespace fattn;
  const harness::Device cpu = harness::open_device("cpu");
  time_case(cpu.get(), "dense", {.queries = {128}, .causal = true});
  time_case(cpu.get(), "packed", {.queries = {128, 70}, .packed_queries = true, .packed_keys = true});
  time_case(cpu.get(), "paged decode with append and rotary",
            {.queries = {1, 1}, .keys = {300, 17}, .page_size = 16, .appended = {1, 1}, .rotary_dim = 64});
  time_case(cpu.get(), "backward", {.queries = {128}, .causal = true, .backward = true});
  time_empty_batch(cpu.get());
}
