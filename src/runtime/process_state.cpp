#include "runtime/process_state.h"

#include <pthread.h>

namespace fattn {
namespace {

struct Locks {
  std::mutex compile, table;
};
constinit Locks locks;

void lock_all() {
  locks.compile.lock();
  locks.table.lock();
}

void unlock_all() {
  locks.table.unlock();
  locks.compile.unlock();
}

Locks& fork_safe_locks() {
  [[maybe_unused]] static const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);
  return locks;
}

}  // namespace

std::mutex& compile_mutex() { return fork_safe_locks().compile; }
std::mutex& table_mutex() { return fork_safe_locks().table; }

}  // namespace fattn
