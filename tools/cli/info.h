#pragma once

#include <string>

#include "cli/json.h"
#include "harness/library.h"

namespace fattn::cli {

Json system_info();
void print_system_info(const Json& report);

// The first GPU, else the CPU, if `name` is empty.
inline harness::Device open_device(const std::string& name) {
  return harness::open_device(name.empty() ? nullptr : name.c_str());
}

}  // namespace fattn::cli
