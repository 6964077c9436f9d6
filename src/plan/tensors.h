#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/view.h"
#include "plan/descriptor.h"

// From the caller's tensor structs to checked views. Every failure names the tensor, its value and what would
// work.

namespace fattn {

// Null for a value that is not in the enum.
const char* role_name(int role);
const char* dtype_name(int dtype);

int dtype_size(fattn_dtype dtype);
std::string_view kernel_type(fattn_dtype dtype);  // its name in kernels/arch/number.h

// One tensor that an operation can take.
struct RoleRule {
  fattn_role role;
  bool required;
  std::vector<fattn_dtype> dtypes;  // the first is the default
};

// The tensors of one pass, fixed at planning: the required ones and the declared optional ones.
class Signature {
 public:
  Signature() = default;
  Signature(const Descriptor& descriptor, std::span<const RoleRule> rules);

  bool has(int role) const { return dtypes_.at(role) != 0; }
  fattn_dtype dtype(int role) const { return static_cast<fattn_dtype>(dtypes_.at(role)); }
  size_t size() const { return size_; }

 private:
  std::array<uint8_t, kRoleLimit> dtypes_{};
  size_t size_ = 0;
};

// Refuses a declared tensor that no pass takes.
void refuse_other_roles(const Descriptor& descriptor, std::string_view operation, const Signature& forward,
                        const Signature& backward = {});

// What one axis of a tensor must be.
struct Axis {
  enum Rule { kExactly, kAtLeast, kAbsent };
  const char* name;
  int64_t size;
  Rule rule = kExactly;
  bool broadcasts = false;  // size 1 is allowed too

  static Axis any(const char* name) { return {name, 0, kAtLeast}; }
  Axis or_one() const { return {name, size, rule, true}; }

  // An axis of the view that the tensor lacks, such as the batch of a packed tensor. Its stride is 0.
  Axis unless(bool absent) const { return absent ? Axis{name, size, kAbsent} : *this; }
};

// One call's tensors by role: exactly those of the signature, with the right types and sane fields.
class Tensors {
 public:
  Tensors(const Signature& signature, std::span<const fattn_tensor> tensors);

  bool has(fattn_role role) const { return slots_.at(role) != 0; }
  const fattn_tensor& operator[](fattn_role role) const { return tensors_[slots_.at(role) - 1]; }

  // Checks the shape. The view of a tensor that the signature lacks is null.
  template <int Rank>
  View<Rank> view(fattn_role role, const Axis (&axes)[Rank]) const {
    View<Rank> view{};
    if (has(role)) view.data = fill_view(role, axes, view.strides);
    return view;
  }

  // As `view`, and refuses stride 0 on an axis longer than 1.
  template <int Rank>
  View<Rank> output(fattn_role role, const Axis (&axes)[Rank]) const {
    const View<Rank> checked = view(role, axes);
    if (has(role)) require_distinct(role);
    return checked;
  }

  // Checks the promise of fattn_desc_set_aligned for those of `roles` that are present.
  void require_aligned(std::initializer_list<fattn_role> roles) const;

 private:
  char* fill_view(fattn_role role, std::span<const Axis> axes, i64* strides) const;
  void require_distinct(fattn_role role) const;

  std::span<const fattn_tensor> tensors_;
  std::array<uint8_t, kRoleLimit> slots_{};  // index in tensors_, plus 1
};

}  // namespace fattn
