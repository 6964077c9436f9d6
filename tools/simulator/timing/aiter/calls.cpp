#include "timing/aiter/calls.h"

#include <algorithm>
#include <numeric>

namespace fattn::sim::timing {
namespace {

std::string forward_path(const Card& card, const Problem& problem) {
  const std::string name = fmt::format("fwd_hd128_bf16{}", problem.shape.causal ? "_causal" : "");
  const char* group = problem.packed.empty() ? "" : "_group";
  if (card.processor == "gfx950") return fmt::format("fmha_v3_fwd/{}{}", name, group);
  return fmt::format("fmha_v3_fwd/{}/{}_{}{}", card.name.substr(0, 5), name, problem.rounding, group);
}

// The batch of equal lengths lends its tensors, which are large enough.
Launch packed_forward(const Kernel& kernel, aiter::Tensors& tensors, const std::vector<u32>& lengths) {
  const std::span starts = tensors.buffers.allocate<u32>(lengths.size() + 1);
  starts[0] = 0;
  std::partial_sum(lengths.begin(), lengths.end(), starts.begin() + 1);
  Launch launch = aiter::forward(kernel, tensors);
  const u32* pointer = starts.data();
  constexpr size_t kSlotBytes = 16;
  launch.arguments.resize(32 * kSlotBytes);
  for (const size_t slot : {27, 28, 30, 31})
    std::memcpy(&launch.arguments[slot * kSlotBytes], &pointer, sizeof(void*));
  std::ranges::rotate(launch.grid, launch.grid.begin() + 1);
  return launch;
}

}  // namespace

const Kernel& Checkout::kernel(const Card& card, const std::string& path) {
  const std::string file = fmt::format("{}/hsa/{}/{}.co", folder_, card.processor, path);
  if (!objects_.contains(file)) objects_[file] = load_code_object(file);
  return choose_kernel(*objects_[file]);
}

Call::Call(const Card& card, const Problem& problem, Checkout& main, Checkout& helpers) {
  aiter::Tensors tensors(problem.shape);
  const auto add = [&](const Launch& launch) {
    launches.emplace_back(launch, record(launch, card, {.checks = Checks::parse("none")}));
  };
  if (problem.pass == Pass::kForward) {
    const Kernel& kernel = main.kernel(card, forward_path(card, problem));
    add(problem.packed.empty() ? aiter::forward(kernel, tensors)
                               : packed_forward(kernel, tensors, problem.packed));
    return;
  }
  const bool gfx950 = card.processor == "gfx950";
  const bool wide = problem.pass == Pass::kBackward32;
  const std::string stem = "fmha_v3_bwd/bwd_hd128_";
  add(aiter::backward_delta(helpers.kernel(card, stem + "odo_bf16"), tensors));
  const std::string name = fmt::format("bf16{}_a{}_{}", problem.shape.causal ? "_causal" : "", wide ? 32 : 16,
                                       gfx950 ? "psskddv" : problem.rounding);
  add(aiter::backward(main.kernel(card, stem + name), tensors));
  if (wide) {
    add(aiter::backward_finish(
        helpers.kernel(card, stem + "dq_convert_bf16" + (gfx950 ? "" : "_" + problem.rounding)), tensors));
  } else if (gfx950) {
    add(aiter::backward_finish(helpers.kernel(card, stem + "dq_shuffle"), tensors, 2));
  }
}

double Call::seconds(const Card& card) const {
  double sum = 0;
  for (const auto& [launch, recording] : launches) sum += estimate(launch, recording, card).seconds;
  return sum;
}

}  // namespace fattn::sim::timing
