#pragma once

#include <cstdint>

// The test program replaces operator new, and counts for each thread.

namespace fattn::allocations {

int64_t made();
int64_t live();

// Makes one allocation throw: the one after `count` more have succeeded. A negative count cancels that.
void fail_after(int64_t count);
bool failure_pending();

}  // namespace fattn::allocations
