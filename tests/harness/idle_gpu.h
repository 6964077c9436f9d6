#pragma once

#include "runtime/gpu.h"

namespace fattn::harness {

// Every method returns at once, so only the host's part of a call runs.
class IdleGpu final : public Gpu {
 public:
  explicit IdleGpu(const Target& target) : target_(target) {}
  const Target& target() const override { return target_; }
  Function load(const std::shared_ptr<const std::string>&, const std::string&, int, int) override {
    return {};
  }
  void launch(const Function&, Grid, const void*, void*) override {}
  void fill_zero(void*, size_t, void*) override {}
  void encode_tensor_map(void*, const TensorMapLayout&) override {}

 private:
  Target target_;
};

}  // namespace fattn::harness
