#pragma once

// A tensor as Hopper's copy engine sees it. Shared by the planner and the kernels.
//
// The engine clips only at the edge of a tensor. Where every sequence fills its slot that is enough, and the
// axes are (channel, head, row, batch). Otherwise they are (channel, head, row, end, return): `end` is set to
// the row after the sequence's last, `row` counts back from its own edge at kFarRow, and `return` takes
// kFarRow rows off again by overflowing the address. Starting the map early instead would save that axis, but
// the engine can fault on a map whose first byte is not mapped.

namespace fattn {

inline constexpr int kFarRow = 1 << 30;

struct alignas(64) TensorMap {
  char opaque[128];
  bool ragged;
  int batch_rows;  // if ragged: a step along the batch, as rows
};

}  // namespace fattn
