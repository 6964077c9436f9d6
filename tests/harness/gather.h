#pragma once

#include "harness/oracle.h"
#include "harness/problem.h"

// From a problem's strided, paged and quantised tensors to the oracle's dense matrices.

namespace fattn::harness {

// Whether the lengths, causality, the window and chunks let a query see a key.
bool in_view(const Case& c, const Sequence& s, int query, int key);

// Reads K and V from the cache as it is now, and the dropout mask as the call returned it.
Head gather_head(const Problem& problem, int sequence, const Sequence& s, int head);

// What an append should store in K or V, before rounding: one row for each new key.
Matrix gather_appended(const Problem& problem, fattn_role role, int sequence, const Sequence& s, int kv_head);

}  // namespace fattn::harness
