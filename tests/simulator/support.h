#pragma once

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <string>

namespace fattn::sim {

// The folder that the variable names. Skips the test if it is not set.
inline std::string outside_folder(const char* variable, const char* contents) {
  const char* folder = std::getenv(variable);
  if (folder == nullptr) SKIP(variable << " does not name " << contents);
  return folder;
}

}  // namespace fattn::sim
