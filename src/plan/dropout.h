#pragma once

#include <vector>

#include "kernels/dropout.h"
#include "plan/tensors.h"

namespace fattn {

// Adds the two state roles to the rules of a pass. Refuses dropout without exactly one of them, and a state
// or a dropout mask without dropout.
void add_dropout_rules(const Descriptor& descriptor, std::vector<RoleRule>& rules);

DropoutParams dropout_params(float probability, const Tensors& tensors);

}  // namespace fattn
