#include "plan/dropout.h"

#include <cmath>

#include "base/error.h"

namespace fattn {

void add_dropout_rules(const Descriptor& descriptor, std::vector<RoleRule>& rules) {
  if (descriptor.dropout > 0) {
    require(descriptor.has(FATTN_RNG_STATE) != descriptor.has(FATTN_RNG_STATE_HOST),
            "dropout {} needs exactly one of FATTN_RNG_STATE and FATTN_RNG_STATE_HOST declared",
            descriptor.dropout);
  }
  for (const fattn_role role :
       {FATTN_RNG_STATE, FATTN_RNG_STATE_HOST, FATTN_DROPOUT_MASK, FATTN_DROPOUT_MASK1}) {
    require(descriptor.dropout > 0 || !descriptor.has(role),
            "{} is declared, but dropout is 0; set it with fattn_desc_set_dropout", role_name(role));
  }
  rules.push_back({FATTN_RNG_STATE, false, {FATTN_I64}});
  rules.push_back({FATTN_RNG_STATE_HOST, false, {FATTN_I64}});
}

DropoutParams dropout_params(float probability, const Tensors& tensors) {
  if (probability == 0) return {.state = {}, .seed = 0, .offset = 0, .threshold = 0, .keep_scale = 1};
  const Axis words{"seed and offset", 2};
  const View<1> on_host = tensors.view(FATTN_RNG_STATE_HOST, {words});
  return {.state = tensors.view(FATTN_RNG_STATE, {words}),
          .seed = on_host ? on_host.at<u64>(0) : 0,
          .offset = on_host ? on_host.at<u64>(1) : 0,
          .threshold = static_cast<u32>(std::ldexp(probability, 32)),
          .keep_scale = 1 / (1 - probability)};
}

}  // namespace fattn
