#pragma once

#include <map>

#include "simulator/aiter.h"
#include "timing/model.h"

namespace fattn::sim::timing {

enum class Pass : u8 { kForward, kBackward16, kBackward32 };  // by the bits of the atomics that sum dQ

// The code objects in a checkout of ROCm/aiter.
class Checkout {
 public:
  explicit Checkout(std::string folder) : folder_(std::move(folder)) {}

  const std::string& folder() const { return folder_; }
  const Kernel& kernel(const Card& card, const std::string& path);

 private:
  std::string folder_;
  std::map<std::string, std::unique_ptr<CodeObject>> objects_;
};

struct Problem {
  aiter::Shape shape;
  Pass pass;
  std::string rounding;     // rtne, rtna or rtz; gfx950 has no choice
  std::vector<u32> packed;  // if any: the lengths of a forward pass's sequences, laid end to end
};

// The launches of one of AITER's calls, recorded. The kernels before and after a backward pass's main one
// come from `helpers`.
class Call {
 public:
  Call(const Card& card, const Problem& problem, Checkout& main, Checkout& helpers);

  std::vector<std::pair<Launch, Recording>> launches;

  double seconds(const Card& card) const;
};

}  // namespace fattn::sim::timing
