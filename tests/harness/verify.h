#pragma once

#include "harness/contract.h"
#include "harness/problem.h"

namespace fattn::harness {

// Judges everything that a call has left in the problem's tensors: results against the oracle, appended keys
// and values, and that no other byte has changed. Drift is only measured. Call it once for each download.
Verdict verify(Problem& problem);

}  // namespace fattn::harness
