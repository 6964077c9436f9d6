#include "harness/operands.h"

#include <cmath>

#include "harness/number.h"
#include "harness/roles.h"

namespace fattn::harness {

std::vector<double> Operands::values(fattn_role role) const {
  if (!has(role)) return {};
  const Tensor& tensor = tensors_.at(role);
  std::vector<double> all(tensor.size());
  for (int64_t number = 0; number < tensor.size(); ++number)
    all[number] = tensor.get(tensor.index_of(number));
  return all;
}

void Operands::declare(fattn_desc* desc) const {
  for (const auto& [role, tensor] : tensors_) succeed(fattn_desc_set_tensor(desc, role, tensor.dtype()));
}

std::vector<fattn_tensor> Operands::upload(fattn_device* device) {
  std::vector<fattn_tensor> arguments;
  for (auto& [role, tensor] : tensors_) {
    tensor.upload(device);
    arguments.push_back(role == FATTN_RNG_STATE_HOST ? tensor.on_host(role) : tensor.on_device(role));
  }
  return arguments;
}

void Operands::run(fattn_device* device, const fattn_plan* plan, bool backward) {
  const std::vector<fattn_tensor> arguments = upload(device);
  const Buffer workspace(device,
                         (backward ? fattn_plan_backward_workspace_size : fattn_plan_workspace_size)(plan));
  workspace.poison();
  const auto execute = backward ? fattn_execute_backward : fattn_execute;
  succeed(execute(plan, arguments.data(), arguments.size(), workspace.data(), workspace.size(), nullptr));
  succeed(fattn_stream_synchronize(device, nullptr));
  for (auto& [role, tensor] : tensors_) tensor.download();
}

Verdict Operands::stray_writes() const {
  Verdict verdict;
  for (const auto& [role, tensor] : tensors_) {
    if (const std::string text = tensor.stray_writes(); !text.empty())
      verdict.faults += name_of(role) + ": " + text + "\n";
  }
  return verdict;
}

double rounding_limit(fattn_dtype dtype, double exact, double magnitude) {
  return std::abs(round_to(dtype, exact) - exact) + 0x1p-19 * magnitude;
}

}  // namespace fattn::harness
