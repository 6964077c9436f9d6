#pragma once

#include <memory>
#include <string>

#include "kernels/attention/launch.h"
#include "plan/forward_tiles.h"
#include "plan/operation.h"

namespace fattn {

// A forward kernel that gives each tile of queries all of its keys.
class ForwardKernel {
 public:
  virtual ~ForwardKernel() = default;

  virtual std::string describe() const = 0;
  virtual bool takes(const AttentionParams&) const { return true; }

  // Leaves sequences of at most `short_queries` to the split kernel. `workspace` has kForwardKernelWorkspace
  // bytes.
  virtual void run(const AttentionParams& params, int short_queries, char* workspace,
                   const Call& call) const = 0;
};

inline constexpr size_t kForwardKernelWorkspace = 16;

// The lockstep kernel's source and geometry, which the split kernel shares.
struct Lockstep {
  Lockstep(const AttentionProblem& problem, const Target& target, LockstepTile tile, bool splits,
           KernelList& kernels);
  std::string describe() const;

  LockstepTile tile;
  int rows;
  int value_parts;
  int kernel;
};

std::unique_ptr<ForwardKernel> make_lockstep_kernel(const AttentionProblem& problem, const Target& target,
                                                    LockstepTile tile, KernelList& kernels);

bool hopper_serves(const AttentionProblem& problem, const Target& target);
std::unique_ptr<ForwardKernel> make_hopper_kernel(const AttentionProblem& problem, const Target& target,
                                                  HopperTile tile, KernelList& kernels);

}  // namespace fattn
