#include "simulator/support.h"

#include <algorithm>
#include <cstdlib>

#include "jit/jit.h"

namespace fattn::sim {
namespace {

constexpr const char* kFrame = R"(
using u8 = unsigned char; using u16 = unsigned short; using u32 = unsigned; using u64 = unsigned long;
using i8 = signed char; using i16 = short; using i32 = int; using i64 = long;
template <class T, int kCount> using Vector = T __attribute__((ext_vector_type(kCount)));
#pragma clang fp contract(off)
#pragma clang force_cuda_host_device begin
{}
#pragma clang force_cuda_host_device end
__attribute__((device, always_inline)) inline void barrier() {{
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}}
extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 256))) void test(u32* __restrict in, u32* __restrict out) {{
  [[maybe_unused]] const u32 thread = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
  [[maybe_unused]] __attribute__((shared)) u32 lds[256];
{}
}})";

std::span<const u8> bytes_of(const std::string& code) {
  return {reinterpret_cast<const u8*>(code.data()), code.size()};
}

}  // namespace

std::string outside_folder(const char* variable, const char* contents) {
  const char* folder = std::getenv(variable);
  if (folder == nullptr) SKIP(variable << " does not name " << contents);
  return folder;
}

const std::string& compile(const std::string& arch, const std::string& body,
                           const std::string& declarations) {
  const char* rocm = std::getenv("FATTN_SIM_ROCM");
  if (arch == "gfx950" && rocm != nullptr && *rocm == '6') SKIP("hipRTC 6.3 does not know gfx950");
  const std::string source = fmt::format(kFrame, declarations, body);
  return *compile_kernel(target_from_name(arch), "test", source, DiskCache::from_environment()).code;
}

TestKernel::TestKernel(const std::string& arch, const std::string& body, const std::string& declarations,
                       size_t words)
    : object(bytes_of(compile(arch, body, declarations))),
      in(buffers.allocate<u32>(words)),
      out(buffers.allocate<u32>(words)) {
  std::ranges::fill(in, 0);
}

std::string TestKernel::run(u32 groups, u32 threads, const Options& options) const try {
  sim::run({&choose_kernel(object),
            {groups, 1, 1},
            {threads, 1, 1},
            0,
            ArgumentList().add(in.data(), out.data()).bytes(),
            buffers.regions()},
           options);
  return "";
} catch (const Fault& fault) {
  return fault.what();
}

}  // namespace fattn::sim
