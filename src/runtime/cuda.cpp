#include <atomic>

#include "base/error.h"
#include "runtime/card.h"
#include "runtime/cuda_api.h"

namespace fattn {
namespace {

// Where a function has a _v2 name, the bare one is the 32-bit ABI.
class CudaDriver final : public Driver {
 public:
  CudaDriver()
      : library_({.title = "the CUDA driver",
                  .stem = "libcuda",
                  .majors = {"1"},
                  .advice = "An NVIDIA GPU needs a driver for CUDA 12 or newer"}) {
    library_.bind(init_, "cuInit");
    library_.bind(version_, "cuDriverGetVersion");
    library_.bind(count_, "cuDeviceGetCount");
    library_.bind(device_, "cuDeviceGet");
    library_.bind(name_, "cuDeviceGetName");
    library_.bind(memory_, "cuDeviceTotalMem_v2");
    library_.bind(attribute_, "cuDeviceGetAttribute");
    library_.bind(error_text_, "cuGetErrorString");
    library_.bind(retain_context, "cuDevicePrimaryCtxRetain");
    library_.bind(current_context, "cuCtxGetCurrent");
    library_.bind(push_context, "cuCtxPushCurrent_v2");
    library_.bind(pop_context, "cuCtxPopCurrent_v2");
    library_.bind(copy_async, "cuMemcpyAsync");
    library_.bind(set_function_attribute, "cuFuncSetAttribute");
    library_.bind(encode_tensor_map, "cuTensorMapEncodeTiled");
    library_.bind(allocate, "cuMemAlloc_v2");
    library_.bind(free, "cuMemFree_v2");
    library_.bind(fill_bytes, "cuMemsetD8Async");
    library_.bind(stream_create, "cuStreamCreate");
    library_.bind(stream_destroy, "cuStreamDestroy_v2");
    library_.bind(stream_synchronize, "cuStreamSynchronize");
    library_.bind(event_create, "cuEventCreate");
    library_.bind(event_destroy, "cuEventDestroy_v2");
    library_.bind(event_record, "cuEventRecord");
    library_.bind(event_synchronize, "cuEventSynchronize");
    library_.bind(event_elapsed, "cuEventElapsedTime");
    library_.bind(module_load, "cuModuleLoadData");
    library_.bind(module_function, "cuModuleGetFunction");
    library_.bind(launch, "cuLaunchKernel");
    library_.bind(launch_with, "cuLaunchKernelEx");
  }

  const std::string& path() const override { return library_.path(); }

  int version() const override {
    int value = 0;
    check(version_(&value), "asking for the CUDA version");
    return value;
  }

  int device_count() const override {
    const int code = init_(0);
    if (code == kErrorNoDevice) return 0;
    check(code, "starting the CUDA driver");
    int count = 0;
    check(count_(&count), "counting NVIDIA GPUs");
    return count;
  }

  std::unique_ptr<Card> open(int index) const override;

  int (*launch_with)(const cuda::LaunchConfig* config, void* function, void** arguments, void** extra);
  int (*retain_context)(void** context, int device);
  int (*current_context)(void** context);
  int (*push_context)(void* context);
  int (*pop_context)(void** context);
  int (*copy_async)(void* to, const void* from, size_t size, void* stream);
  int (*set_function_attribute)(void* function, int which, int value);
  int (*encode_tensor_map)(void* map, int type, uint32_t rank, const void* data, const uint64_t* shape,
                           const uint64_t* byte_strides, const uint32_t* box, const uint32_t* steps,
                           int interleave, int swizzle, int promotion, int fill);

 private:
  std::string take_error(int code) const override {
    const char* text = nullptr;
    return error_text_(code, &text) == 0 ? text : "unknown error";
  }

  int attribute(int which, int device) const {
    int value = 0;
    check(attribute_(&value, which, device), "reading a GPU's attributes");
    return value;
  }

  Library library_;
  int (*init_)(unsigned flags);
  int (*version_)(int* version);
  int (*count_)(int* count);
  int (*device_)(int* device, int index);
  int (*name_)(char* name, int size, int device);
  int (*memory_)(size_t* bytes, int device);
  int (*attribute_)(int* value, int which, int device);
  int (*error_text_)(int code, const char** text);
};

class CudaCard final : public Card {
 public:
  CudaCard(const CudaDriver& cuda, int device, Facts facts)
      : Card(cuda, std::move(facts)), cuda_(cuda), device_(device) {}

  void launch_early(const Function& function, Grid grid, const void* params, void* stream) override {
    const bool empty = grid.x == 0 || grid.y == 0 || grid.z == 0;
    if (empty || target().family != Family::hopper) return launch(function, grid, params, stream);
    cuda::LaunchAttribute early{cuda::kLaunchProgrammaticSerialization, {1}};
    const cuda::LaunchConfig config{.grid = {grid.x, grid.y, grid.z},
                                    .block = {static_cast<unsigned>(function.threads), 1, 1},
                                    .shared_bytes = static_cast<unsigned>(function.dynamic_shared_bytes),
                                    .stream = stream,
                                    .attributes = &early,
                                    .attribute_count = 1};
    void* arguments[] = {const_cast<void*>(params)};
    const Current current(*this);
    cuda_.check(cuda_.launch_with(&config, function.handle, arguments, nullptr), "launching a kernel");
  }

  void encode_tensor_map(void* map, const TensorMapLayout& layout) override {
    static constexpr uint32_t kEveryElement[] = {1, 1, 1, 1, 1};
    const Current current(*this);
    cuda_.check(cuda_.encode_tensor_map(map, cuda::kMapUint16, layout.shape.size(), layout.data,
                                        layout.shape.data(), layout.byte_strides.data(), layout.box.data(),
                                        kEveryElement, cuda::kMapNoInterleave, cuda::kMapSwizzle128,
                                        cuda::kMapPromote128, cuda::kMapFillZero),
                "encoding a tensor map");
  }

 private:
  // The primary context is the one that PyTorch and JAX use. It costs device memory, so it is retained on
  // first use rather than when the card is listed, and then for good.
  void* context() {
    void* context = context_.load();
    if (!context) {
      cuda_.check(cuda_.retain_context(&context, device_), "opening the GPU's context");
      context_.store(context);
    }
    return context;
  }

  int enter() override {
    void* current = nullptr;
    cuda_.check(cuda_.current_context(&current), "asking for the current context");
    if (current == context()) return kUnchanged;
    cuda_.check(cuda_.push_context(context()), "selecting a GPU");
    return 0;
  }

  void leave(int) noexcept override {
    void* popped = nullptr;
    cuda_.pop_context(&popped);
  }

  int copy_async(void* to, const void* from, size_t size, void* stream) override {
    return cuda_.copy_async(to, from, size, stream);
  }

  void allow_shared_bytes(void* function, int bytes) override {
    cuda_.check(cuda_.set_function_attribute(function, cuda::kFunctionDynamicSharedBytes, bytes),
                fmt::format("reserving {} bytes of shared memory", bytes).c_str());
  }

  const CudaDriver& cuda_;
  int device_;
  std::atomic<void*> context_ = nullptr;
};

std::unique_ptr<Card> CudaDriver::open(int index) const {
  int device = 0;
  char product[256] = {};
  size_t memory_bytes = 0;
  check(device_(&device, index), "opening a GPU");
  check(name_(product, sizeof product - 1, device), "reading a GPU's name");
  check(memory_(&memory_bytes, device), "reading a GPU's memory size");
  const int capability =
      attribute(cuda::kAttributeMajor, device) * 10 + attribute(cuda::kAttributeMinor, device);
  Target target = target_from_name(fmt::format("sm_{}{}", capability, capability == 90 ? "a" : ""));
  target.compute_units = attribute(cuda::kAttributeComputeUnits, device);
  target.l2_bytes = attribute(cuda::kAttributeL2Bytes, device);
  return std::make_unique<CudaCard>(*this, device, Card::Facts{target, product, memory_bytes});
}

}  // namespace

const Driver& cuda_driver() {
  static const auto& driver = *new CudaDriver();
  return driver;
}

}  // namespace fattn
