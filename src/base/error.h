#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "fattn.h"

namespace fattn {

// The one exception of the library. src/api turns it into a status and the thread's message.
class Error : public std::runtime_error {
 public:
  Error(fattn_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  fattn_status status() const { return status_; }

 private:
  fattn_status status_;
};

template <class... Args>
[[noreturn]] [[gnu::cold]] void fail(fattn_status status, fmt::format_string<Args...> format,
                                     Args&&... args) {
  throw Error(status, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void require(bool valid, fmt::format_string<Args...> format, Args&&... args) {
  if (!valid) fail(FATTN_INVALID_ARGUMENT, format, std::forward<Args>(args)...);
}

template <class... Args>
void require_support(bool supported, fmt::format_string<Args...> format, Args&&... args) {
  if (!supported) fail(FATTN_UNSUPPORTED, format, std::forward<Args>(args)...);
}

}  // namespace fattn
