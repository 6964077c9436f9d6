#pragma once

#include "cpu/thread_pool.h"
#include "kernels/arch/portable.h"

namespace fattn::cpu {

// Streaming an element through memory takes about as long as this many multiply-adds from registers.
inline constexpr double kElementWork = 16;

// Calls `body(begin, end, thread)` over `count` items of `item_size` elements, in ranges long enough to hide
// the cost of handing them out.
template <class Body>
void parallel_ranges(i64 count, i64 item_size, const Body& body) {
  constexpr i64 kRangeElements = 1 << 15;
  const i64 step = divide_up(kRangeElements, greater<i64>(item_size, 1));
  parallel_for(
      divide_up(count, step), threads_for(kElementWork * static_cast<double>(count * item_size)),
      [&](i64 range, int thread) { body(range * step, lesser(range * step + step, count), thread); });
}

}  // namespace fattn::cpu
