#include "plan/tensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>

#include "base/error.h"

namespace fattn {
namespace {

struct DtypeFacts {
  const char* name;
  int size;
  const char* kernel_type;
};

// Indexed by fattn_dtype.
constexpr std::array<DtypeFacts, 10> kDtypes{{
    {nullptr, 0, nullptr},
    {"f16", 2, "Half"},
    {"bf16", 2, "BFloat16"},
    {"f32", 4, "float"},
    {"f8_e4m3fn", 1, "E4M3"},
    {"f8_e4m3fnuz", 1, "E4M3Fnuz"},
    {"f8_e5m2", 1, "E5M2"},
    {"i32", 4, "int"},
    {"i64", 8, "i64"},
    {"bool", 1, "u8"},
}};

// Far past any address space, and small enough that byte offsets cannot overflow.
constexpr int64_t kMaxSpan = int64_t{1} << 56;

std::span<const int64_t> shape_of(const fattn_tensor& tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.rank)};
}

bool is_empty(const fattn_tensor& tensor) { return std::ranges::count(shape_of(tensor), 0) > 0; }

void check_fields(const fattn_tensor& tensor) {
  const char* name = role_name(tensor.role);
  require(tensor.rank >= 1 && tensor.rank <= FATTN_MAX_RANK, "{} has rank {}; ranks run from 1 to {}", name,
          tensor.rank, FATTN_MAX_RANK);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    const int64_t size = tensor.shape[axis];
    require(size >= 0 && size <= INT32_MAX, "{} has size {} on axis {}; sizes run from 0 to {}", name, size,
            axis, INT32_MAX);
    int64_t span = 0;
    const bool overflows =
        __builtin_mul_overflow(std::max<int64_t>(size - 1, 0), tensor.strides[axis], &span);
    require(!overflows && span > -kMaxSpan && span < kMaxSpan,
            "{} has stride {} on axis {}, which reaches past any memory", name, tensor.strides[axis], axis);
  }
  require(tensor.data != nullptr || is_empty(tensor), "{} has a null data pointer", name);
  const int size = dtype_size(static_cast<fattn_dtype>(tensor.dtype));
  require((reinterpret_cast<uintptr_t>(tensor.data) & (size - 1)) == 0,
          "{} is at address {}, which is no multiple of its {}-byte element", name, tensor.data, size);
}

[[noreturn]] void refuse_shape(const fattn_tensor& tensor, std::span<const Axis> axes) {
  std::vector<std::string> wanted;
  for (const Axis& axis : axes) {
    if (axis.rule == Axis::kAbsent) continue;
    std::string text = axis.name;
    if (axis.rule == Axis::kExactly) text += fmt::format(" = {}", axis.size);
    if (axis.rule == Axis::kAtLeast && axis.size > 0) text += fmt::format(" >= {}", axis.size);
    wanted.push_back(axis.broadcasts ? text + " or 1" : text);
  }
  fail(FATTN_INVALID_ARGUMENT, "{} has shape ({}); expected ({})", role_name(tensor.role),
       fmt::join(shape_of(tensor), ", "), fmt::join(wanted, ", "));
}

}  // namespace

const char* dtype_name(int dtype) {
  return dtype >= 0 && dtype < static_cast<int>(kDtypes.size()) ? kDtypes.at(dtype).name : nullptr;
}

int dtype_size(fattn_dtype dtype) { return kDtypes.at(dtype).size; }

std::string_view kernel_type(fattn_dtype dtype) { return kDtypes.at(dtype).kernel_type; }

Signature::Signature(const Descriptor& descriptor, std::span<const RoleRule> rules) {
  for (const RoleRule& rule : rules) {
    if (!rule.required && !descriptor.has(rule.role)) continue;
    const fattn_dtype dtype = descriptor.declared.at(rule.role).value_or(rule.dtypes.front());
    if (std::ranges::count(rule.dtypes, dtype) == 0) {
      std::vector<std::string_view> names;
      for (const fattn_dtype allowed : rule.dtypes) {
        if (std::ranges::count(names, dtype_name(allowed)) == 0) names.emplace_back(dtype_name(allowed));
      }
      fail(FATTN_UNSUPPORTED, "{} is declared {}; it can be {}", role_name(rule.role), dtype_name(dtype),
           fmt::join(names, " or "));
    }
    dtypes_.at(rule.role) = dtype;
    ++size_;
  }
}

void refuse_other_roles(const Descriptor& descriptor, std::string_view operation, const Signature& forward,
                        const Signature& backward) {
  for (int role = 0; role < kRoleLimit; ++role) {
    require(!descriptor.declared.at(role) || forward.has(role) || backward.has(role),
            "{} is declared, but {} {} backward takes no such tensor", role_name(role), operation,
            descriptor.backward ? "with" : "without");
  }
}

Tensors::Tensors(const Signature& signature, std::span<const fattn_tensor> tensors) : tensors_(tensors) {
  uint8_t count = 0;
  for (const fattn_tensor& tensor : tensors) {
    const char* name = role_name(tensor.role);
    require(name != nullptr, "tensor {} has role {}, which is no fattn_role", count, tensor.role);
    require(signature.has(tensor.role),
            "{} was passed, but this pass of the plan does not take it; declare optional tensors with "
            "fattn_desc_set_tensor",
            name);
    require(slots_.at(tensor.role) == 0, "{} was passed twice", name);
    const char* dtype = dtype_name(tensor.dtype);
    require(tensor.dtype == signature.dtype(tensor.role), "{} has dtype {}; the plan expects {}", name,
            dtype != nullptr ? dtype : "unknown", dtype_name(signature.dtype(tensor.role)));
    check_fields(tensor);
    slots_.at(tensor.role) = ++count;
  }
  if (count == signature.size()) return;
  for (int role = 0; role < kRoleLimit; ++role) {
    require(!signature.has(role) || slots_.at(role) != 0, "{} is missing: the plan expects it",
            role_name(role));
  }
}

char* Tensors::fill_view(fattn_role role, std::span<const Axis> axes, i64* strides) const {
  const fattn_tensor& tensor = (*this)[role];
  const int element_size = dtype_size(static_cast<fattn_dtype>(tensor.dtype));
  int next = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Axis& axis = axes[i];
    if (axis.rule == Axis::kAbsent) continue;
    if (next == tensor.rank) refuse_shape(tensor, axes);
    const int64_t size = tensor.shape[next];
    const bool fits = axis.rule == Axis::kExactly ? size == axis.size : size >= axis.size;
    if (!fits && !(axis.broadcasts && size == 1)) refuse_shape(tensor, axes);
    strides[i] = size > 1 ? tensor.strides[next] * element_size : 0;
    ++next;
  }
  if (next != tensor.rank) refuse_shape(tensor, axes);
  return static_cast<char*>(tensor.data);
}

void Tensors::require_distinct(fattn_role role) const {
  const fattn_tensor& tensor = (*this)[role];
  for (int axis = 0; axis < tensor.rank; ++axis) {
    require(tensor.strides[axis] != 0 || tensor.shape[axis] <= 1 || is_empty(tensor),
            "{} is written, but has stride 0 on axis {} of size {}", role_name(role), axis,
            tensor.shape[axis]);
  }
}

void Tensors::require_aligned(std::initializer_list<fattn_role> roles) const {
  for (const fattn_role role : roles) {
    if (!has(role)) continue;
    const fattn_tensor& tensor = (*this)[role];
    const int element_size = dtype_size(static_cast<fattn_dtype>(tensor.dtype));
    const int64_t last = tensor.rank - 1;
    auto offsets = reinterpret_cast<uintptr_t>(tensor.data);
    for (int axis = 0; axis < last; ++axis) {
      if (tensor.shape[axis] > 1) offsets |= tensor.strides[axis] * element_size;
    }
    if ((offsets % 16 == 0 && tensor.strides[last] == 1) || is_empty(tensor)) continue;
    fail(FATTN_INVALID_ARGUMENT,
         "{} (address {}, strides {}) breaks the alignment promise: the last stride must be 1, and the "
         "address and "
         "other strides multiples of 16 bytes. Plan with fattn_desc_set_aligned(desc, 0) for this layout",
         role_name(role), tensor.data, fmt::join(tensor.strides, tensor.strides + tensor.rank, ", "));
  }
}

}  // namespace fattn
