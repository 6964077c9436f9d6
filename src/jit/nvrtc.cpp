#include <dlfcn.h>

#include <algorithm>

#include "base/error.h"
#include "jit/compiler.h"

namespace fattn {
namespace {

class CudaCompiler final : public Compiler {
 public:
  CudaCompiler()
      : Compiler(
            Library({.title = "NVRTC",
                     .stem = "libnvrtc",
                     .majors = {"13", "12"},
                     .first = compiler_folders(),
                     .last = {"/usr/local/cuda/lib64"},
                     .missing = FATTN_NO_COMPILER,
                     .advice = "Install the NVRTC of CUDA 12 or 13, or name its folder in LD_LIBRARY_PATH"}),
            "nvrtc", "CUBIN") {
    int (*get_version)(int* major, int* minor);
    int (*count_architectures)(int* count);
    int (*get_architectures)(int* architectures);
    library_.bind(get_version, "nvrtcVersion");
    library_.bind(count_architectures, "nvrtcGetNumSupportedArchs");
    library_.bind(get_architectures, "nvrtcGetSupportedArchs");
    int major = 0, minor = 0, count = 0;
    get_version(&major, &minor);
    version_ = fmt::format("{}.{}", major, minor);
    count_architectures(&count);
    architectures_.resize(count);
    get_architectures(architectures_.data());
  }

  void prepare(const Target& target) const override {
    if (std::ranges::find(architectures_, std::stoi(target.name.substr(3))) == architectures_.end()) {
      fail(FATTN_NO_COMPILER, "NVRTC {} ({}) does not know {}; install a newer one", version_, path(),
           target.name);
    }
    // NVRTC opens this by name alone, which fails in a pip installation. If it is not here, NVRTC will say
    // so.
    dlopen(fmt::format("{}/libnvrtc-builtins.so.{}", folder_of(path()), version_).c_str(),
           RTLD_LAZY | RTLD_LOCAL);
  }

 private:
  std::vector<std::string> options(const Target& target) const override {
    return {"--gpu-architecture=" + target.name, "-std=c++20", "--device-as-default-execution-space"};
  }

  std::vector<const char*> variables() const override { return {}; }

  std::string version_;
  std::vector<int> architectures_;
};

}  // namespace

const Compiler& cuda_compiler() {
  static const auto& compiler = *new CudaCompiler();
  return compiler;
}

}  // namespace fattn
