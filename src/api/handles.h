#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "fattn.h"
#include "plan/descriptor.h"
#include "plan/operation.h"

// What the opaque handles are, and what every function of the C boundary shares.

namespace fattn {
class Card;
}

struct fattn_device {
  std::string name;
  fattn::Target target;
  fattn::Card* card;  // null for the CPU and for a compilation target

  bool is_only_a_target() const { return !card && target.platform != fattn::Platform::cpu; }
};

struct fattn_desc {
  fattn::Descriptor descriptor;
};

struct fattn_plan {
  fattn_device device;
  std::unique_ptr<fattn::Operation> operation;
  std::vector<fattn::Function> functions;
  std::string description;
  bool has_backward;
  size_t workspace_size, backward_workspace_size;
};

namespace fattn {

// Makes the exception in flight the thread's message, and returns its status.
fattn_status report_exception() noexcept;

// The body of every function that returns a status.
template <class Body>
fattn_status guarded(const Body& body) noexcept {
  try {
    body();
    return FATTN_OK;
  } catch (...) {
    return report_exception();
  }
}

// The pointer argument `name`, which must not be null.
template <class T>
T& argument(T* pointer, const char* name) {
  require(pointer != nullptr, "{} is NULL", name);
  return *pointer;
}

// The same for a result, which is null unless the call succeeds.
template <class T>
T*& result(T** pointer, const char* name) {
  return argument(pointer, name) = nullptr;
}

int64_t in_range(const char* name, int64_t value, int64_t low, int64_t high);
fattn_dtype known_dtype(int dtype);

// The options of a descriptor that must be of one operation, such as "attention".
template <class Options>
Options& options_of(fattn_desc* desc, const char* operation) {
  auto* options = std::get_if<Options>(&argument(desc, "desc").descriptor.options);
  require(options != nullptr, "this setter applies only to a descriptor of {}", operation);
  return *options;
}

}  // namespace fattn
