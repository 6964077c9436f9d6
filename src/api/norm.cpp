#include <cmath>

#include "api/handles.h"
#include "plan/tensors.h"

namespace fattn {
namespace {

template <class Options>
void create(int dtype, const Options& options, fattn_desc*& created) {
  const fattn_dtype type = known_dtype(dtype);
  require_support(type == FATTN_F16 || type == FATTN_BF16 || type == FATTN_F32,
                  "dtype is {}; norms and rotary take f16, bf16 or f32", dtype_name(type));
  created = new fattn_desc{{.options = options, .dtype = type}};
}

fattn_status create_norm(int dtype, int64_t hidden_size, bool subtracts_mean, fattn_desc** desc) {
  return guarded([&] {
    auto& created = result(desc, "desc");
    create(dtype, NormOptions{in_range("hidden_size", hidden_size, 1, kMaxHiddenSize), subtracts_mean},
           created);
  });
}

NormOptions& norm(fattn_desc* desc) { return options_of<NormOptions>(desc, "a norm"); }

}  // namespace
}  // namespace fattn

using namespace fattn;

fattn_status fattn_layer_norm_create(fattn_dtype dtype, int64_t hidden_size, fattn_desc** desc) {
  return create_norm(dtype, hidden_size, true, desc);
}

fattn_status fattn_rms_norm_create(fattn_dtype dtype, int64_t hidden_size, fattn_desc** desc) {
  return create_norm(dtype, hidden_size, false, desc);
}

fattn_status fattn_norm_set_epsilon(fattn_desc* desc, float epsilon) {
  return guarded([&] {
    require(std::isfinite(epsilon) && epsilon >= 0, "epsilon is {}; it must be finite and at least 0",
            epsilon);
    norm(desc).epsilon = epsilon;
  });
}

fattn_status fattn_norm_set_zero_centered(fattn_desc* desc, int zero_centered) {
  return guarded([&] { norm(desc).zero_centered = zero_centered; });
}

fattn_status fattn_rotary_create(fattn_dtype dtype, int64_t head_dim, fattn_desc** desc) {
  return guarded([=, dtype = static_cast<int>(dtype)] {
    auto& created = result(desc, "desc");
    create(dtype, RotaryOptions{in_range("head_dim", head_dim, 1, kMaxHiddenSize)}, created);
  });
}

fattn_status fattn_rotary_set_conjugate(fattn_desc* desc, int conjugate) {
  return guarded([&] { options_of<RotaryOptions>(desc, "rotary").conjugate = conjugate; });
}
