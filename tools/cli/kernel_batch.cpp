#include "cli/kernel_batch.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <functional>

#include "base/error.h"
#include "cpu/thread_pool.h"
#include "jit/jit.h"
#include "plan/operation.h"
#include "runtime/environment.h"

namespace fattn::cli {
namespace {

// Runs tasks in child processes, a few at a time.
class Workers {
 public:
  // Gets why the task failed, or nothing.
  using Done = std::function<void(const std::string& reason)>;

  explicit Workers(size_t limit) : limit_(limit) {}

  void start(const std::function<void()>& task, Done done) {
    if (running_.size() == limit_) finish_one();
    File message(memfd_create("message", MFD_CLOEXEC));
    const pid_t child = message ? fork() : -1;
    if (child < 0) fail(FATTN_OUT_OF_MEMORY, "cannot start a compiler process: {}", errno_text(errno));
    if (child == 0) {
      try {
        task();
      } catch (const std::exception& error) {
        message.write(error.what());
        _exit(1);
      }
      _exit(0);
    }
    running_.emplace(child, Running{std::move(message), std::move(done)});
  }

  void finish_all() {
    while (!running_.empty()) finish_one();
  }

 private:
  struct Running {
    File message;
    Done done;
  };

  void finish_one() {
    int status = 0;
    pid_t child = 0;
    while (!running_.contains(child)) {
      child = TEMP_FAILURE_RETRY(wait(&status));
      if (child < 0) fail(FATTN_INTERNAL_ERROR, "lost a compiler process: {}", errno_text(errno));
    }
    const Running finished = std::move(running_.extract(child).mapped());
    lseek(finished.message.descriptor(), 0, SEEK_SET);
    std::string reason = finished.message.read(1 << 16).value_or("");
    if (WIFSIGNALED(status)) reason = fmt::format("the compiler died: {}", strsignal(WTERMSIG(status)));
    if (status != 0 && reason.empty())
      reason = fmt::format("the compiler exited with {}", WEXITSTATUS(status));
    finished.done(reason);
  }

  size_t limit_;
  std::map<pid_t, Running> running_;
};

}  // namespace

DiskCache writable_cache() {
  DiskCache cache = DiskCache::from_environment();
  require(cache.writable(), "cannot write to the cache folder '{}': {}", cache.folder(),
          cache.problem().empty() ? "it is read-only" : cache.problem());
  return cache;
}

void KernelBatch::add(const Descriptor& descriptor, const Target& target, const std::string& wanted_by) {
  const auto operation = make_operation(descriptor, target);
  for (const KernelSource& source : operation->kernels()) {
    kernels_.try_emplace({target.name, source.text()}, Kernel{target, source.name(), wanted_by});
  }
}

void KernelBatch::add_if_supported(const Descriptor& descriptor, const Target& target,
                                   const std::string& wanted_by) {
  try {
    add(descriptor, target, wanted_by);
  } catch (const Error&) {
    return;
  }
}

KernelBatch::Outcome KernelBatch::compile(const DiskCache& cache, int jobs, bool show_progress) const {
  Outcome outcome;
  Workers workers(jobs > 0 ? jobs : cpu::allowed_cpus());
  for (const auto& item : kernels_) {
    const std::string& source = item.first.second;
    const Kernel& kernel = item.second;
    const std::string entry = kernel_entry_name(kernel.target, kernel.name, source);
    if (cache.load(entry)) {
      outcome.stored.insert(entry);
      continue;
    }
    const auto task = [&] {
      const CompiledKernel compiled = compile_kernel(kernel.target, kernel.name, source, cache);
      // An application gets by without the disk, so storing fails quietly. Here the reason matters.
      const std::string reason = cache.read(entry) ? "" : cache.store(entry, *compiled.code);
      require(reason.empty(), "it could not be stored in {}: {}", cache.folder(), reason);
    };
    workers.start(task, [&, entry, wanted_by = kernel.wanted_by](const std::string& reason) {
      if (reason.empty()) {
        outcome.stored.insert(entry);
        ++outcome.compiled;
      } else {
        outcome.failures.push_back({entry, wanted_by, reason});
      }
      if (!show_progress) return;
      fmt::print(stderr, "[{}/{}] {}{}\n", outcome.stored.size() + outcome.failures.size(), kernels_.size(),
                 entry, reason.empty() ? "" : " FAILED");
    });
  }
  workers.finish_all();
  for (const auto& entry : std::set(outcome.stored)) {
    if (cache.read(entry)) continue;
    outcome.stored.erase(entry);
    outcome.failures.push_back({entry, "this batch", "later kernels evicted it; raise FATTN_CACHE_LIMIT_MB"});
  }
  return outcome;
}

void KernelBatch::compile_ahead() const {
  if (kernels_.empty()) return;
  if (const DiskCache cache = DiskCache::from_environment(); cache.writable()) compile(cache, 0, false);
}

}  // namespace fattn::cli
