#include "cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>

namespace fattn::cpu {
namespace {

constexpr double kWorkForEachThread = 3e5;  // about what a core does while another wakes

// Calls come in bursts, and a sleeping thread takes longer to wake than a small call takes to run.
template <class Condition>
void spin_briefly_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!condition() && std::chrono::steady_clock::now() < deadline) {
  }
}

// Lives on its caller's stack, until every worker that joined it has left.
struct Loop {
  int64_t count;
  int threads;
  LoopBody body;
  const void* context;
  std::atomic<int64_t> next_index{0};
  std::atomic<int> working{0};
  int joined = 1;
  Loop* next = nullptr;

  void work(int thread) {
    for (int64_t index = next_index++; index < count; index = next_index++) body(context, index, thread);
  }
};

class Pool {
 public:
  void start(int threads) {
    const std::lock_guard lock(mutex_);
    if (started_) return;
    started_ = true;
    // Workers inherit this mask, which keeps the application's signals on the application's threads.
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    try {
      for (int i = std::min(threads, allowed_cpus()); i > 1; --i) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // At the process's thread limit. Loops finish with any number of workers.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void run(Loop& loop) {
    {
      const std::lock_guard lock(mutex_);
      loop.next = open_;
      open_ = &loop;
    }
    for (int i = 1; i < loop.threads; ++i) opened_.notify_one();
    loop.work(0);
    std::unique_lock lock(mutex_);
    close(loop);
    wait(lock, left_, [&] { return loop.working == 0; });
  }

 private:
  template <class Condition>
  static void wait(std::unique_lock<std::mutex>& lock, std::condition_variable& changed,
                   const Condition& met) {
    if (met()) return;
    lock.unlock();
    spin_briefly_until(met);
    lock.lock();
    changed.wait(lock, met);
  }

  void close(Loop& loop) {
    if (open_ == &loop) {
      open_ = loop.next;
      return;
    }
    for (Loop* before = open_; before != nullptr; before = before->next) {
      if (before->next == &loop) before->next = loop.next;
    }
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "fattn");
    std::unique_lock lock(mutex_);
    for (;;) {
      wait(lock, opened_, [&] { return open_ != nullptr; });
      Loop& loop = *open_;
      const int thread = loop.joined++;
      if (loop.joined == loop.threads) close(loop);
      ++loop.working;
      lock.unlock();
      loop.work(thread);
      lock.lock();
      close(loop);
      if (--loop.working == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable opened_, left_;
  std::atomic<Loop*> open_{nullptr};  // the loops that can use another thread; changed under the mutex
  bool started_ = false;
};

// Never destroyed, as its workers never stop. A forked child has none of them, and may inherit a held mutex.
Pool& pool() {
  static Pool* const instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&pool()) Pool; });
    return new Pool;
  }();
  return *instance;
}

int thread_limit() {
  static const int limit = allowed_cpus();
  return limit;
}

}  // namespace

int allowed_cpus() {
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof mask, mask.data());
}

int start_threads() {
  pool().start(thread_limit());
  return thread_limit();
}

int threads_for(double work) {
  return static_cast<int>(std::clamp<double>(work / kWorkForEachThread, 1, thread_limit()));
}

void run_loop(int64_t count, int threads, LoopBody body, const void* context) {
  Loop loop{count, static_cast<int>(std::min<int64_t>({count, threads, thread_limit()})), body, context};
  if (loop.threads <= 1) return loop.work(0);
  start_threads();
  pool().run(loop);
}

}  // namespace fattn::cpu
