#pragma once

#include "kernels/attention/params.h"
#include "plan/attention_types.h"
#include "plan/operation.h"

namespace fattn {

// The step before attention that stores new keys and values in the cache, and rotated queries in the
// workspace.
class Append {
 public:
  // Without `aligned` the kernel moves single elements; with it, the widest runs that each call allows.
  Append(const Descriptor& descriptor, const AttentionTypes& types, bool aligned, const Target& target,
         KernelList& kernels);

  void run(const AppendParams& params, const Call& call) const;

 private:
  AttentionTypes types_;
  bool aligned_ = false;
  int kernel_ = -1;
};

}  // namespace fattn
