#include "runtime/environment.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <system_error>

#include "runtime/process_state.h"

namespace fattn {

std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value ? value : "";
}

void warn_once(const std::string& message) {
  static auto& warned = immortal<std::set<std::string>>();
  const std::lock_guard lock(table_mutex());
  if (warned.insert(message).second) write_log(message);
}

bool logging() {
  const std::string value = environment("FATTN_LOG");
  return !value.empty() && value != "0";
}

void write_log(std::string_view message) { std::fputs(fmt::format("fattn: {}\n", message).c_str(), stderr); }

std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace fattn
