#pragma once

#include <mutex>

// State that lasts as long as the process. fork() takes both locks first, so a child never inherits one that
// is held, nor a compiler in the middle of its work.

namespace fattn {

// For a function's static variable. It is never destroyed, as other threads may plan during exit().
template <class T>
T& immortal() {
  return *new T();
}

// Held while a compiler runs, which hipRTC allows to one thread at a time anyway.
std::mutex& compile_mutex();

// Held briefly, around one of the process's tables. No other lock is taken under it.
std::mutex& table_mutex();

}  // namespace fattn
