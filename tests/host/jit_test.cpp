#include "jit/jit.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <thread>

#include "host/scratch.h"

namespace fattn {
namespace {

using Catch::Matchers::ContainsSubstring;

// Indexing an array by a run-time value keeps it in scratch memory.
std::string kernel_with_array(int elements) {
  return fmt::format(R"(#include "kernels/arch/portable.h"
extern "C" __attribute__((global)) void probe(int* p) {{
  volatile int array[{}];
  for (volatile int& element : array) element = p[0];
  p[1] = array[p[2]];
}})",
                     elements);
}

std::string plain_kernel(int value) {
  return fmt::format(R"(extern "C" __attribute__((global)) void probe(int* p) {{ *p = {}; }})", value);
}

TEST_CASE("Registers and scratch are read from the code object", "[jit]") {
  const DiskCache nowhere("", 1);
  for (const char* name : {"gfx942", "gfx1100", "sm_90a"}) {
    INFO(name);
    const Target target = target_from_name(name);
    const Resources lean = compile_kernel(target, "probe", plain_kernel(1), nowhere).resources;
    CHECK(lean.scratch_bytes == 0);
    CHECK((lean.registers > 0 && lean.registers <= 32));
    const int scratch =
        compile_kernel(target, "probe", kernel_with_array(300), nowhere).resources.scratch_bytes;
    CHECK((scratch >= 1200 && scratch < 1300));
  }
}

TEST_CASE("A failed compile gives the compiler's message and stores nothing", "[jit]") {
  const Scratch folder;
  const DiskCache cache(folder.path(), DiskCache::kDefaultLimit);
  CHECK_THROWS_WITH(compile_kernel(target_from_name("gfx942"), "probe", "no_such_type x;", cache),
                    ContainsSubstring("no_such_type") && ContainsSubstring("gfx942"));
  CHECK(cache.entries().empty());
}

TEST_CASE("The key follows the target, the source and the compiler's variables", "[jit]") {
  const auto key = [](const char* target, int value) {
    return kernel_entry_name(target_from_name(target), "probe", plain_kernel(value));
  };
  const std::string usual = key("gfx942", 1);
  CHECK(key("GFX942:sramecc+:xnack-", 1) == usual);
  CHECK(key("gfx942", 2) != usual);
  CHECK(key("gfx90a", 1).substr(6) != usual.substr(6));
  setenv("HIPRTC_COMPILE_OPTIONS_APPEND", "-O1", 1);
  CHECK(key("gfx942", 1) != usual);
  unsetenv("HIPRTC_COMPILE_OPTIONS_APPEND");
}

TEST_CASE("A child forked while another thread compiles can compile too", "[jit][fork]") {
  const DiskCache nowhere("", 1);
  const Target target = target_from_name("gfx942");
  compile_kernel(target, "probe", plain_kernel(100), nowhere);
  const std::jthread busy([&](const std::stop_token& stop) {
    for (int value = 101; !stop.stop_requested(); ++value) {
      compile_kernel(target, "probe", plain_kernel(value), nowhere);
      usleep(1000);
    }
  });
  for (int round = 0; round < 4; ++round) {
    usleep(10000);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(compile_kernel(target, "probe", plain_kernel(-1), nowhere).code->empty());
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
}

}  // namespace
}  // namespace fattn
