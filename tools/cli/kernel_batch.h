#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/target.h"
#include "jit/disk_cache.h"
#include "plan/descriptor.h"

namespace fattn::cli {

// The environment's cache. Throws unless entries can be stored in it.
DiskCache writable_cache();

// Distinct kernels, compiled into the disk cache one process each: hipRTC runs one compile at a time in a
// process, and a compiler that crashes then costs only its own kernel.
class KernelBatch {
 public:
  struct Failure {
    std::string kernel, wanted_by, reason;
  };
  struct Outcome {
    std::set<std::string> stored;  // entry names
    size_t compiled = 0;           // of those, the ones that were not there before
    std::vector<Failure> failures;
  };

  // Adds the kernels of one plan. Throws where fattn_supported would fail.
  void add(const Descriptor& descriptor, const Target& target, const std::string& wanted_by);
  void add_if_supported(const Descriptor& descriptor, const Target& target,
                        const std::string& wanted_by = "");

  // `jobs` of 0 is one a core. Progress goes to standard error.
  Outcome compile(const DiskCache& cache, int jobs, bool show_progress) const;

  // Saves the planning that follows some time. What fails here fails again there, with its message.
  void compile_ahead() const;

 private:
  struct Kernel {
    Target target;
    std::string name, wanted_by;
  };

  std::map<std::pair<std::string, std::string>, Kernel> kernels_;  // by target and source
};

}  // namespace fattn::cli
