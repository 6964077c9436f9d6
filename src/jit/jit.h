#pragma once

#include <memory>
#include <string>

#include "base/target.h"
#include "jit/disk_cache.h"
#include "jit/resources.h"

namespace fattn {

struct CompiledKernel {
  std::shared_ptr<const std::string>
      code;  // the same pointer for the same kernel, as long as the process lives
  Resources resources;
};

// The code object of `source`, which may include the files of src/kernels: from this process's memory, else
// from the disk cache, else from the compiler.
CompiledKernel compile_kernel(const Target& target, const std::string& name, const std::string& source,
                              const DiskCache& cache);

// The name of the kernel's entry in the disk cache.
std::string kernel_entry_name(const Target& target, const std::string& name, const std::string& source);

}  // namespace fattn
