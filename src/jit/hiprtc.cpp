#include <fcntl.h>
#include <unistd.h>

#include <cstdint>

#include "base/error.h"
#include "jit/compiler.h"
#include "jit/file.h"

namespace fattn {
namespace {

constexpr const char* kNoBuiltinHeader = "--hiprtc-no-builtin-header";

LibrarySearch rocm_search(const char* title, const char* stem, std::vector<std::string> majors,
                          std::vector<std::string> first) {
  return {
      title,
      stem,
      std::move(majors),
      std::move(first),
      rocm_folders(),
      FATTN_NO_COMPILER,
      "Install the hipRTC and comgr of ROCm 6 or 7, or name their folder in ROCM_PATH or LD_LIBRARY_PATH"};
}

Library find_hiprtc() {
  std::vector<std::string> folders = compiler_folders();
  if (const std::string runtime = loaded_library("libamdhip64"); !runtime.empty()) {
    folders.insert(folders.begin(), folder_of(runtime));
  }
  return Library(rocm_search("hipRTC", "libhiprtc", {"7", "6"}, folders));
}

// The option came with ROCm 6.3. hiprtcVersion says 9.0 in every release, and wheels drop the version from
// the file's name, so look for the option itself.
bool can_skip_builtin_header(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto bytes = file.read(size_t{4} << 20);
  // ROCm 7 always has the switch, though its compiler may have folded the text into instructions.
  const auto holds = [&](const char* text) { return bytes && bytes->find(text) != std::string::npos; };
  return holds(kNoBuiltinHeader + 2) || holds("libhiprtc.so.7");
}

class HipCompiler final : public Compiler {
 public:
  HipCompiler()
      : Compiler(find_hiprtc(), "hiprtc", "Code"),
        comgr_search_(rocm_search("comgr", "libamd_comgr", {"3", "2"}, {folder_of(path())})),
        skip_builtin_header_(can_skip_builtin_header(path())) {
    // Loading comgr, and LLVM with it, takes longer than all the rest of a warm plan.
    const std::string comgr = library_file(comgr_search_);
    depend_on(comgr.empty() ? Library(comgr_search_).path() : comgr);
  }

  // hipRTC crashes if it cannot load comgr, and 6.3 also if comgr does not know the target.
  void prepare(const Target& target) const override {
    struct Node {
      uint64_t handle;
    } node{};
    int (*get_metadata)(const char* isa, Node* node);
    int (*destroy_metadata)(Node node);
    const Library comgr(comgr_search_);
    comgr.bind(get_metadata, "amd_comgr_get_isa_metadata");
    comgr.bind(destroy_metadata, "amd_comgr_destroy_metadata");
    if (get_metadata(("amdgcn-amd-amdhsa--" + target.name).c_str(), &node) != 0) {
      const bool recent = target.family == Family::cdna4 || target.name == "gfx1153";
      fail(FATTN_NO_COMPILER, "{} does not know {}, which needs ROCm {} or newer", path(), target.name,
           recent ? "7.0" : "6.3");
    }
    destroy_metadata(node);
  }

 private:
  std::vector<std::string> options(const Target& target) const override {
    std::vector<std::string> chosen = {
        "--offload-arch=" + target.name,
        "-O3",
        "-std=c++20",
        "-fno-slp-vectorize",  // packed f32 arithmetic cannot run beside an MFMA
        "-nogpuinc",
        "-nogpulib",
        "-fuse-cuid=none",          // the same source gives the same bytes
        "-mcode-object-version=5",  // the runtimes of ROCm 6 and 7 both load it
    };
    if (skip_builtin_header_) chosen.emplace_back(kNoBuiltinHeader);
    return chosen;
  }

  std::vector<const char*> variables() const override {
    return {"HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND", "GPU_ENABLE_WGP_MODE",
            "AMD_COMGR_DRIVER_OPTIONS_APPEND"};
  }

  LibrarySearch comgr_search_;
  bool skip_builtin_header_;
};

}  // namespace

const Compiler& hip_compiler() {
  static const auto& compiler = *new HipCompiler();
  return compiler;
}

}  // namespace fattn
