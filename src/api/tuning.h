#pragma once

#include <optional>

#include "base/target.h"
#include "jit/disk_cache.h"
#include "plan/descriptor.h"

// The winners of `fattn tune`, kept in the disk cache. One serves every attention descriptor with the same
// type, heads, mask and layout and with bounds that round up to the same powers of two, on the same kind of
// card.

namespace fattn {

// Nothing if the caller chose a candidate, or asked for results that do not depend on the bounds.
std::optional<int> tuned_candidate(const DiskCache& cache, const Descriptor& descriptor,
                                   const Target& target);

void store_tuned_candidate(const DiskCache& cache, const Descriptor& descriptor, const Target& target,
                           int candidate);

}  // namespace fattn
