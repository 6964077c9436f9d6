// The stand-in HIP runtime's rules, through its exported functions.

#include <cstdlib>
#include <thread>

#include "hip/api.h"
#include "simulator/support.h"

namespace fattn::sim::hip {
namespace {

// Memory, a stream and a kernel that adds one to a word, on device 0.
struct Program {
  Program() {
    setenv("FATTN_SIM_ARCH", "gfx942:sramecc+:xnack-,gfx1100", 1);
    REQUIRE(hipSetDevice(0) == kSuccess);
    REQUIRE(hipModuleLoadData(&module, code("gfx942")) == kSuccess);
    REQUIRE(hipModuleGetFunction(&function, module, "test") == kSuccess);
    REQUIRE(hipStreamCreateWithFlags(&stream, kStreamNonBlocking) == kSuccess);
    REQUIRE(hipMalloc(&word, 4) == kSuccess);
    REQUIRE(hipMemset(word, 0, 4) == kSuccess);
    REQUIRE(hipDeviceSynchronize() == kSuccess);
  }

  static const char* code(const char* arch) { return compile(arch, "*out += 1;").data(); }

  Error launch(Stream* on, Dim3 grid = {1, 1, 1}, u32 threads = 1, u32 lds_bytes = 0) {
    void* parameters[] = {&word, &word};
    return hipModuleLaunchKernel(function, grid[0], grid[1], grid[2], threads, 1, 1, lds_bytes, on,
                                 parameters, nullptr);
  }

  // Through the null stream, which does not wait for `stream`.
  u32 read() const {
    u32 value = 0;
    REQUIRE(hipMemcpy(&value, word, 4, kDeviceToHost) == kSuccess);
    return value;
  }

  Module* module = nullptr;
  Function* function = nullptr;
  Stream* stream = nullptr;
  void* word = nullptr;
  Graph* graph = nullptr;
};

TEST_CASE_METHOD(Program, "Each device has its own target, modules and streams") {
  int count = 0;
  DeviceProperties properties{};
  CHECK(hipGetDeviceCount(&count) == kSuccess);
  CHECK(count == 2);
  CHECK(hipGetDevicePropertiesR0600(&properties, 0) == kSuccess);
  CHECK(std::string(properties.arch) == "gfx942:sramecc+:xnack-");
  CHECK(hipSetDevice(2) == kInvalidDevice);
  CHECK(hipGetLastError() == kInvalidDevice);
  CHECK(hipGetLastError() == kSuccess);
  CHECK(hipModuleLoadData(&module, code("gfx1100")) == kNoBinaryForGpu);
  CHECK(hipModuleLoadData(&module, "no ELF file") == kInvalidImage);
  CHECK(hipModuleGetFunction(&function, module, "other") == kNotFound);

  REQUIRE(hipSetDevice(1) == kSuccess);
  CHECK(hipModuleLoadData(&module, code("gfx1100")) == kSuccess);
  CHECK(launch(nullptr) == kInvalidHandle);
  std::thread([&] { hipGetDevice(&count); }).join();
  CHECK(count == 0);
}

TEST_CASE_METHOD(Program, "Launches keep to the real limits") {
  CHECK(launch(stream, {0, 1, 1}) != kSuccess);
  CHECK(launch(stream, {1, 65537, 1}) == kInvalidValue);
  CHECK(launch(stream, {1 << 24, 1, 1}, 256) == kInvalidValue);
  CHECK(launch(stream, {1, 1, 1}, 257) == kLaunchFailure);
  CHECK(launch(stream, {1, 1, 1}, 1, 65537) == kInvalidValue);
  CHECK(launch(stream, {1, 1, 1}, 1, 65536) == kSuccess);
  CHECK(hipStreamDestroy(stream) == kSuccess);
  CHECK(launch(stream) == kContextIsDestroyed);
  CHECK(read() == 1);
}

TEST_CASE_METHOD(Program, "Memory is lazy, poisoned and bounded") {
  constexpr size_t kBytes = size_t{40} << 30;
  void* pool = nullptr;
  u32 last = 0;
  REQUIRE(hipMalloc(&pool, kBytes) == kSuccess);
  CHECK(hipMemcpy(&last, static_cast<u8*>(pool) + kBytes - 4, 4, kInferDirection) == kSuccess);
  CHECK(last == kPoison);
  CHECK(hipMemcpy(&last, static_cast<u8*>(pool) + kBytes - 3, 4, kInferDirection) == kInvalidValue);
  CHECK(hipFree(pool) == kSuccess);
  CHECK(hipFree(pool) == kInvalidValue);
  CHECK(hipMalloc(&pool, size_t{1} << 40) == kOutOfMemory);
}

TEST_CASE_METHOD(Program, "Work is not finished until something waits for it") {
  REQUIRE(launch(stream) == kSuccess);
  CHECK(read() == 0);
  SECTION("the stream") { REQUIRE(hipStreamSynchronize(stream) == kSuccess); }
  SECTION("the device") { REQUIRE(hipDeviceSynchronize() == kSuccess); }
  SECTION("an event, which covers no later work") {
    Event* event = nullptr;
    REQUIRE(hipEventCreate(&event) == kSuccess);
    REQUIRE(hipEventRecord(event, stream) == kSuccess);
    REQUIRE(launch(stream) == kSuccess);
    REQUIRE(hipStreamWaitEvent(nullptr, event, 0) == kSuccess);
  }
  CHECK(read() == 1);
}

TEST_CASE_METHOD(Program, "The null stream waits for a blocking stream") {
  REQUIRE(hipStreamCreate(&stream) == kSuccess);
  REQUIRE(launch(stream) == kSuccess);
  CHECK(read() == 1);
}

TEST_CASE_METHOD(Program, "A graph replays what was captured") {
  GraphExec* executable = nullptr;
  REQUIRE(hipStreamBeginCapture(stream, kCaptureGlobal) == kSuccess);
  REQUIRE(launch(stream) == kSuccess);
  REQUIRE(hipStreamEndCapture(stream, &graph) == kSuccess);
  REQUIRE(hipGraphInstantiateWithFlags(&executable, graph, 0) == kSuccess);
  REQUIRE(hipGraphDestroy(graph) == kSuccess);
  for (int i = 0; i < 3; ++i) REQUIRE(hipGraphLaunch(executable, stream) == kSuccess);
  REQUIRE(hipDeviceSynchronize() == kSuccess);
  CHECK(read() == 3);
}

TEST_CASE_METHOD(Program, "What a capture cannot hold invalidates it") {
  void* memory = nullptr;
  CHECK(hipStreamBeginCapture(nullptr, kCaptureGlobal) == kStreamCaptureUnsupported);
  REQUIRE(hipStreamCreate(&stream) == kSuccess);
  REQUIRE(hipStreamBeginCapture(stream, kCaptureGlobal) == kSuccess);
  CHECK(hipStreamBeginCapture(stream, kCaptureGlobal) == kIllegalState);
  SECTION("allocating") { CHECK(hipMalloc(&memory, 4) == kStreamCaptureUnsupported); }
  SECTION("freeing on another thread") { std::thread(hipFree, word).join(); }
  SECTION("unloading") { CHECK(hipModuleUnload(module) == kStreamCaptureUnsupported); }
  SECTION("synchronising") { CHECK(hipStreamSynchronize(stream) == kStreamCaptureUnsupported); }
  SECTION("the null stream") { CHECK(launch(nullptr) == kStreamCaptureImplicit); }
  CHECK(launch(stream) == kStreamCaptureInvalidated);
  CHECK(hipStreamEndCapture(stream, &graph) == kStreamCaptureInvalidated);
}

TEST_CASE_METHOD(Program, "A stream that joins a capture must be waited for") {
  Stream* side = nullptr;
  Event* event = nullptr;
  REQUIRE(hipStreamCreate(&side) == kSuccess);
  REQUIRE(hipEventCreate(&event) == kSuccess);
  REQUIRE(hipStreamBeginCapture(stream, kCaptureThreadLocal) == kSuccess);
  const auto follow = [&](Stream* later, Stream* earlier) {
    REQUIRE(hipEventRecord(event, earlier) == kSuccess);
    REQUIRE(hipStreamWaitEvent(later, event, 0) == kSuccess);
  };
  follow(side, stream);
  REQUIRE(launch(side) == kSuccess);
  const bool joins = GENERATE(false, true);
  if (joins) follow(stream, side);
  CHECK(hipStreamEndCapture(stream, &graph) == (joins ? kSuccess : kStreamCaptureUnjoined));
  CHECK(read() == 0);
}

}  // namespace
}  // namespace fattn::sim::hip
