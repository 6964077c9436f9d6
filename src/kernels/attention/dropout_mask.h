#pragma once

#include "kernels/dropout.h"

// Writes out the mask that the attention kernels draw, for tests and for callers that ask for it.

namespace fattn {

struct DropoutMaskParams {
  DropoutParams dropout;
  View<4> mask;  // (sequence, head, query, key)
  int heads, queries, keys;
  i64 rows;  // over the first three axes
  int workgroups = 1;
};

FATTN_INLINE void write_dropout_mask(const DropoutMaskParams& p, int workgroup, int thread, int threads) {
  for (i64 row = workgroup; row < p.rows; row += p.workgroups) {
    const int query = static_cast<int>(row % p.queries), head = static_cast<int>(row / p.queries % p.heads);
    const int sequence = static_cast<int>(row / p.queries / p.heads);
    const Dropout dropout = Dropout::of(p.dropout, sequence, head);
    for (int key = thread; key < p.keys; key += threads) {
      p.mask.at<u8>(sequence, head, query, key) = dropout.keeps(query, key) ? 1 : 0;
    }
  }
}

}  // namespace fattn
