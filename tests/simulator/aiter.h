#pragma once

// How to launch the hand-written attention kernels of AMD's AITER (github.com/ROCm/aiter, as of commit
// e4048607). Tensors are bf16, (batch, sequence, heads, 128) and contiguous.

#include "launcher/foreign.h"

namespace fattn::sim::aiter {

constexpr u32 kHeadDim = 128;

struct Shape {
  u32 batch, heads, kv_heads, length;
  bool causal;
};

// Uninitialised, so a problem of any size costs only the pages that are written.
struct Tensors {
  explicit Tensors(const Shape& shape);

  Shape shape;
  Buffers buffers;
  std::span<u16> q, k, v, out, d_out;
  std::span<u16> dq, dk, dv;    // dk and dv have one head for each query head
  std::span<float> lse, delta;  // (batch, heads, sequence)
  std::span<float> dq_sums;     // (batch, heads, sequence, 128); must start as zeros
};

Launch forward(const Kernel& kernel, const Tensors& tensors);

// The backward pass is three kernels: "odo", the main one, and "dq_convert" (or "dq_shuffle" on gfx950 after
// 16-bit atomics). With 16-bit atomics gfx942 adds straight into dq.
Launch backward_delta(const Kernel& kernel, const Tensors& tensors);
Launch backward(const Kernel& kernel, const Tensors& tensors);
Launch backward_finish(const Kernel& kernel, const Tensors& tensors, u32 sum_bytes = 4);

}  // namespace fattn::sim::aiter
