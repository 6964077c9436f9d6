#pragma once

#include <cstdint>

// One pool of workers for the process. Concurrent callers share it, and a forked child starts its own.

namespace fattn::cpu {

// The CPUs in the calling thread's affinity mask.
int allowed_cpus();

// Starts the workers, if need be, and returns how many threads a loop may use, the caller included: the CPUs
// in the affinity mask at the first call. It never changes, so it can size a workspace. Call it when
// planning.
int start_threads();

using LoopBody = void (*)(const void* context, int64_t index, int thread);
void run_loop(int64_t count, int threads, LoopBody body, const void* context);

// Calls `body(index, thread)` for each index below `count`, handed out in order, on up to `threads` threads.
// `thread` is below start_threads(), and no two running calls of one loop share it. `body` must not throw.
template <class Body>
void parallel_for(int64_t count, int threads, const Body& body) {
  run_loop(
      count, threads,
      [](const void* context, int64_t index, int thread) {
        (*static_cast<const Body*>(context))(index, thread);
      },
      &body);
}

// How many threads are worth waking for about this many multiply-adds.
int threads_for(double work);

}  // namespace fattn::cpu
