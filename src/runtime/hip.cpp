#include "base/error.h"
#include "runtime/card.h"
#include "runtime/hip_api.h"

namespace fattn {
namespace {

class HipDriver final : public Driver {
 public:
  HipDriver()
      : library_({.title = "the HIP runtime",
                  .stem = "libamdhip64",
                  .majors = {"7", "6"},
                  .last = rocm_folders(),
                  .advice = "Install ROCm 6 or 7, or name its folder in ROCM_PATH or LD_LIBRARY_PATH"}) {
    library_.bind(properties_, "hipGetDevicePropertiesR0600");  // the bare name has ROCm 5's layout
    library_.bind(attribute_, "hipDeviceGetAttribute");
    library_.bind(version_, "hipRuntimeGetVersion");
    library_.bind(count_, "hipGetDeviceCount");
    library_.bind(error_text_, "hipGetErrorString");
    library_.bind(clear_error, "hipGetLastError");
    library_.bind(get_device, "hipGetDevice");
    library_.bind(set_device, "hipSetDevice");
    library_.bind(copy_async, "hipMemcpyAsync");
    library_.bind(allocate, "hipMalloc");
    library_.bind(free, "hipFree");
    library_.bind(fill_bytes, "hipMemsetD8Async");
    library_.bind(stream_create, "hipStreamCreateWithFlags");
    library_.bind(stream_destroy, "hipStreamDestroy");
    library_.bind(stream_synchronize, "hipStreamSynchronize");
    library_.bind(event_create, "hipEventCreateWithFlags");
    library_.bind(event_destroy, "hipEventDestroy");
    library_.bind(event_record, "hipEventRecord");
    library_.bind(event_synchronize, "hipEventSynchronize");
    library_.bind(event_elapsed, "hipEventElapsedTime");
    library_.bind(module_load, "hipModuleLoadData");
    library_.bind(module_function, "hipModuleGetFunction");
    library_.bind(launch, "hipModuleLaunchKernel");
  }

  const std::string& path() const override { return library_.path(); }

  int version() const override {
    int value = 0;
    check(version_(&value), "asking for the HIP version");
    return value;
  }

  int device_count() const override {
    int count = 0;
    const int code = count_(&count);
    if (code == kErrorNoDevice) {
      clear_error();
      return 0;
    }
    check(code, "counting AMD GPUs");
    return count;
  }

  std::unique_ptr<Card> open(int index) const override;

  int (*clear_error)();
  int (*get_device)(int* index);
  int (*set_device)(int index);
  int (*copy_async)(void* to, const void* from, size_t size, int direction, void* stream);

 private:
  // HIP 7 keeps an error until it is read, and the application's next check would find ours.
  std::string take_error(int code) const override {
    clear_error();
    return error_text_(code);
  }

  int attribute(int which, int index) const {
    int value = 0;
    check(attribute_(&value, which, index), "reading a GPU's attributes");
    return value;
  }

  Library library_;
  int (*properties_)(hip::DeviceProperties* properties, int index);
  int (*attribute_)(int* value, int which, int index);
  int (*version_)(int* version);
  int (*count_)(int* count);
  const char* (*error_text_)(int code);
};

class HipCard final : public Card {
 public:
  HipCard(const HipDriver& hip, int index, Facts facts)
      : Card(hip, std::move(facts)), hip_(hip), index_(index) {}

  void encode_tensor_map(void*, const TensorMapLayout&) override {
    fail(FATTN_INTERNAL_ERROR, "AMD GPUs have no tensor maps");
  }

 private:
  int enter() override {
    int previous = 0;
    hip_.check(hip_.get_device(&previous), "asking for the current GPU");
    if (previous == index_) return kUnchanged;
    hip_.check(hip_.set_device(index_), "selecting a GPU");
    return previous;
  }

  void leave(int previous) noexcept override {
    if (hip_.set_device(previous) != 0) hip_.clear_error();
  }

  int copy_async(void* to, const void* from, size_t size, void* stream) override {
    return hip_.copy_async(to, from, size, hip::kCopyInferDirection, stream);
  }

  const HipDriver& hip_;
  int index_;
};

std::unique_ptr<Card> HipDriver::open(int index) const {
  hip::DeviceProperties properties{};
  check(properties_(&properties, index), "reading a GPU's properties");
  Target target = target_from_name(properties.arch);
  target.compute_units = attribute(hip::kAttributeComputeUnits, index);
  if (const int l2_bytes = attribute(hip::kAttributeL2Bytes, index); l2_bytes > 0) target.l2_bytes = l2_bytes;
  return std::make_unique<HipCard>(*this, index,
                                   Card::Facts{target, properties.name, properties.memory_bytes});
}

}  // namespace

const Driver& hip_driver() {
  static const auto& driver = *new HipDriver();
  return driver;
}

}  // namespace fattn
