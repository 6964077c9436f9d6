#include "plan/operation.h"

namespace fattn {

std::unique_ptr<Operation> make_operation(const Descriptor& descriptor, const Target& target) {
  return std::visit([&](const auto& options) { return make_operation(options, descriptor, target); },
                    descriptor.options);
}

}  // namespace fattn
