#include "runtime/card.h"

#include "base/error.h"
#include "runtime/process_state.h"

namespace fattn {

void Driver::raise(int code, const char* action) const {
  fail(code == kErrorOutOfMemory ? FATTN_OUT_OF_MEMORY : FATTN_DEVICE_ERROR, "{} failed: {} (error {})",
       action, take_error(code), code);
}

Function Card::load(const std::shared_ptr<const std::string>& code, const std::string& entry, int threads,
                    int dynamic_shared_bytes) {
  const std::lock_guard lock(modules_mutex_);
  Module& module = modules_[code];
  if (module.function.handle) return module.function;

  const Current current(*this);
  void* handle = nullptr;
  if (!module.handle) {
    driver_.check(driver_.module_load(&handle, code->data()), "loading a kernel");
    module.handle = handle;
  }
  driver_.check(driver_.module_function(&handle, module.handle, entry.c_str()), "finding a kernel's entry");
  allow_shared_bytes(handle, dynamic_shared_bytes);
  return module.function = {handle, threads, dynamic_shared_bytes};
}

void Card::launch(const Function& function, Grid grid, const void* params, void* stream) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  void* arguments[] = {const_cast<void*>(params)};
  call("launching a kernel", driver_.launch, function.handle, grid.x, grid.y, grid.z, function.threads, 1, 1,
       function.dynamic_shared_bytes, stream, arguments, nullptr);
}

void Card::fill_zero(void* pointer, size_t size, void* stream) {
  if (size > 0) call("clearing device memory", driver_.fill_bytes, pointer, 0, size, stream);
}

void* Card::allocate(size_t size) {
  void* pointer = nullptr;
  call(fmt::format("allocating {} bytes of device memory", size).c_str(), driver_.allocate, &pointer, size);
  return pointer;
}

void Card::free(void* pointer) { call("freeing device memory", driver_.free, pointer); }

void Card::copy(void* to, const void* from, size_t size, void* stream) {
  const Current current(*this);
  driver_.check(copy_async(to, from, size, stream), "copying memory");
  synchronize(stream);
}

void* Card::create_stream() {
  void* stream = nullptr;
  call("creating a stream", driver_.stream_create, &stream, kStreamNonBlocking);
  return stream;
}

void Card::destroy_stream(void* stream) { call("destroying a stream", driver_.stream_destroy, stream); }

void Card::synchronize(void* stream) { call("waiting for a stream", driver_.stream_synchronize, stream); }

void* Card::create_event() {
  void* event = nullptr;
  call("creating an event", driver_.event_create, &event, 0);
  return event;
}

void Card::destroy_event(void* event) { call("destroying an event", driver_.event_destroy, event); }

void Card::record(void* event, void* stream) {
  call("recording an event", driver_.event_record, event, stream);
}

double Card::seconds_between(void* start, void* stop) {
  float milliseconds = 0;
  call("waiting for an event", driver_.event_synchronize, stop);
  call("reading a timer", driver_.event_elapsed, &milliseconds, start, stop);
  return milliseconds * 1e-3;
}

const Driver& driver_of(Platform platform) {
  return platform == Platform::hip ? hip_driver() : cuda_driver();
}

Card& open_card(Platform platform, int index) {
  static auto& cards = immortal<std::map<std::pair<Platform, int>, std::unique_ptr<Card>>>();
  const Driver& driver = driver_of(platform);
  if (const int count = driver.device_count(); index >= count) {
    const char* filters =
        platform == Platform::hip
            ? "access to /dev/kfd and /dev/dri, ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES"
            : "CUDA_VISIBLE_DEVICES";
    fail(FATTN_NO_DEVICE, "there is no {}:{}: {} finds {}. Check {}", platform_name(platform), index,
         driver.path(), count == 0 ? "no GPU" : fmt::format("{} GPU{}", count, count == 1 ? "" : "s"),
         filters);
  }
  // Opening only asks questions, so a second copy can be dropped.
  auto opened = driver.open(index);
  const std::lock_guard lock(table_mutex());
  return *cards.try_emplace({platform, index}, std::move(opened)).first->second;
}

const char* platform_name(Platform platform) {
  return platform == Platform::hip ? "hip" : platform == Platform::cuda ? "cuda" : "cpu";
}

}  // namespace fattn
