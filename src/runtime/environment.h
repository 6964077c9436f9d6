#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace fattn {

// Empty if the variable is not set, and always in a set-user-ID program.
std::string environment(const char* name);

// One line on standard error, for a setting that is being refused. Each distinct line is printed once.
void warn_once(const std::string& message);

bool logging();
void write_log(std::string_view message);

// One line on standard error, if FATTN_LOG is on.
template <class... Args>
void log_line(fmt::format_string<Args...> format, Args&&... args) {
  if (logging()) write_log(fmt::format(format, std::forward<Args>(args)...));
}

// What strerror says, safely from any thread.
std::string errno_text(int number);

}  // namespace fattn
