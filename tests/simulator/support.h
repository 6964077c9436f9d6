#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <string>

#include "launcher/foreign.h"

#define FATTN_EACH_FAMILY \
  GENERATE("gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201")

namespace fattn::sim {

// The folder that the variable names. Skips the test if it is not set.
std::string outside_folder(const char* variable, const char* contents);

// The code object of a kernel `test(u32* in, u32* out)` with this body. It may use `thread`, `group`, `lds`
// (256 words), `barrier()` and `declarations`. Skips the test if the hipRTC at hand does not know the target.
const std::string& compile(const std::string& arch, const std::string& body,
                           const std::string& declarations = "");

struct TestKernel {
  TestKernel(const std::string& arch, const std::string& body, const std::string& declarations = "",
             size_t words = 4096);

  // Returns the fault's message, or nothing.
  std::string run(u32 groups, u32 threads, const Options& options = {}) const;
  u32 lanes() const { return object.target().wave_size(); }

  CodeObject object;
  Buffers buffers;
  std::span<u32> in, out;  // `in` starts as zeros and `out` as poison
};

}  // namespace fattn::sim
