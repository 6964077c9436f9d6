#include <cstdint>

#include "api/handles.h"
#include "api/manifest_writer.h"
#include "api/tuning.h"
#include "jit/jit.h"
#include "runtime/card.h"
#include "runtime/environment.h"

namespace fattn {
namespace {

constexpr size_t kWorkspaceAlignment = 16;

// A winner that this descriptor's other options rule out is passed over.
void apply_tuning(fattn_plan& plan, Descriptor descriptor, const DiskCache& cache) {
  const auto candidate = tuned_candidate(cache, descriptor, plan.device.target);
  if (!candidate) return;
  descriptor.candidate = *candidate;
  try {
    plan.operation = make_operation(descriptor, plan.device.target);
    plan.description = "tuned: " + plan.operation->describe();
  } catch (const Error& error) {
    log_line("not using the tuned candidate {}: {}", *candidate, error.what());
  }
}

void load_kernels(fattn_plan& plan, const DiskCache& cache) {
  for (const KernelSource& source : plan.operation->kernels()) {
    const auto [code, resources] = compile_kernel(plan.device.target, source.name(), source.text(), cache);
    if (!plan.description.ends_with('\n')) plan.description += '\n';
    plan.description += fmt::format("kernel {}: {} threads, {} registers, {} bytes shared", source.name(),
                                    source.threads(), resources.registers, source.shared_bytes());
    if (resources.scratch_bytes > 0)
      plan.description += fmt::format(", {} bytes scratch", resources.scratch_bytes);
    if (Card* card = plan.device.card) {
      plan.functions.push_back(card->load(code, source.name(), source.threads(), source.shared_bytes()));
    }
  }
}

std::unique_ptr<fattn_plan> make_plan(const fattn_device& device, const Descriptor& descriptor) {
  auto plan = std::make_unique<fattn_plan>(fattn_plan{device, make_operation(descriptor, device.target)});
  plan->description = plan->operation->describe();
  if (device.target.platform != Platform::cpu) {
    const DiskCache cache = DiskCache::from_environment();
    apply_tuning(*plan, descriptor, cache);
    load_kernels(*plan, cache);
  }
  plan->has_backward = descriptor.backward;
  plan->workspace_size = plan->operation->workspace_size(Pass::forward);
  plan->backward_workspace_size = descriptor.backward ? plan->operation->workspace_size(Pass::backward) : 0;
  record_in_manifest(descriptor);
  return plan;
}

fattn_status execute(Pass pass, const fattn_plan* plan, const fattn_tensor* tensors, size_t tensor_count,
                     void* workspace, size_t workspace_size, void* stream) {
  return guarded([&] {
    const fattn_device& device = argument(plan, "plan").device;
    require(!device.is_only_a_target(), "the plan is for the compilation target {} and cannot execute",
            device.name);
    require(pass == Pass::forward || plan->has_backward,
            "the plan has no backward pass; call fattn_desc_set_backward before planning");
    require(tensors != nullptr, "tensors is NULL");
    require(tensor_count <= kRoleLimit, "tensor_count is {}, more than there are roles", tensor_count);
    if (const size_t needed = pass == Pass::forward ? plan->workspace_size : plan->backward_workspace_size) {
      require(workspace != nullptr, "workspace is NULL; the plan needs {} bytes", needed);
      require(workspace_size >= needed, "workspace_size is {}; the plan needs {} bytes", workspace_size,
              needed);
      require(reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment == 0,
              "workspace is at {}; it must be aligned to {} bytes", workspace, kWorkspaceAlignment);
    }
    plan->operation->execute(
        pass, {{tensors, tensor_count}, static_cast<char*>(workspace), stream, device.card, plan->functions});
  });
}

}  // namespace
}  // namespace fattn

using namespace fattn;

fattn_status fattn_supported(const fattn_device* device, const fattn_desc* desc) {
  return guarded(
      [&] { make_operation(argument(desc, "desc").descriptor, argument(device, "device").target); });
}

fattn_status fattn_plan_create(fattn_device* device, const fattn_desc* desc, fattn_plan** plan) {
  return guarded([&] {
    auto& created = result(plan, "plan");
    created = make_plan(argument(device, "device"), argument(desc, "desc").descriptor).release();
  });
}

void fattn_plan_destroy(fattn_plan* plan) { delete plan; }

const char* fattn_plan_describe(const fattn_plan* plan) { return plan ? plan->description.c_str() : ""; }

size_t fattn_plan_workspace_size(const fattn_plan* plan) { return plan ? plan->workspace_size : 0; }

size_t fattn_plan_backward_workspace_size(const fattn_plan* plan) {
  return plan ? plan->backward_workspace_size : 0;
}

fattn_status fattn_execute(const fattn_plan* plan, const fattn_tensor* tensors, size_t tensor_count,
                           void* workspace, size_t workspace_size, void* stream) {
  return execute(Pass::forward, plan, tensors, tensor_count, workspace, workspace_size, stream);
}

fattn_status fattn_execute_backward(const fattn_plan* plan, const fattn_tensor* tensors, size_t tensor_count,
                                    void* workspace, size_t workspace_size, void* stream) {
  return execute(Pass::backward, plan, tensors, tensor_count, workspace, workspace_size, stream);
}
