#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/target.h"
#include "jit/kernel_source.h"
#include "plan/descriptor.h"
#include "runtime/gpu.h"

namespace fattn {

enum class Pass { forward, backward };

// One execute. The workspace's size and alignment are checked already; the tensors are not.
struct Call {
  std::span<const fattn_tensor> tensors;
  char* workspace;
  void* stream;
  Gpu* gpu;                             // null on the CPU
  std::span<const Function> functions;  // loaded from Operation::kernels, in order

  template <class Params>
  void launch(int kernel, Grid grid, const Params& params) const {
    gpu->launch(functions[kernel], grid, &params, stream);
  }
  template <class Params>
  void launch_early(int kernel, Grid grid, const Params& params) const {
    gpu->launch_early(functions[kernel], grid, &params, stream);
  }
};

// A plan's kernels, in the order that Call::launch counts them.
class KernelList {
 public:
  int add(KernelSource source) {
    sources_.push_back(std::move(source));
    return static_cast<int>(sources_.size()) - 1;
  }
  const std::vector<KernelSource>& sources() const { return sources_; }

 private:
  std::vector<KernelSource> sources_;
};

// A validated descriptor with its kernels chosen. Making one needs neither a GPU nor a compiler.
class Operation {
 public:
  virtual ~Operation() = default;

  const std::vector<KernelSource>& kernels() const { return kernels_.sources(); }
  virtual std::string describe() const = 0;
  virtual size_t workspace_size(Pass pass) const = 0;

  // Checks every tensor before the first launch. The backward pass is asked for only if it was planned.
  virtual void execute(Pass pass, const Call& call) const = 0;

 protected:
  KernelList kernels_;
};

// Throws the reason if the descriptor is invalid or unsupported, so this is the support query too.
std::unique_ptr<Operation> make_operation(const Descriptor& descriptor, const Target& target);

// One for each alternative of Descriptor::options.
std::unique_ptr<Operation> make_operation(const AttentionOptions&, const Descriptor&, const Target&);
std::unique_ptr<Operation> make_operation(const MergeOptions&, const Descriptor&, const Target&);
std::unique_ptr<Operation> make_operation(const NormOptions&, const Descriptor&, const Target&);
std::unique_ptr<Operation> make_operation(const RotaryOptions&, const Descriptor&, const Target&);

}  // namespace fattn
