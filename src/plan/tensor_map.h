#pragma once

#include "kernels/attention/launch.h"
#include "runtime/gpu.h"

namespace fattn {

// A 16-bit tensor of sequences, for copy_rows of kernels/arch/tma.h.
struct MappedRows {
  const HeadView& view;
  int batch;  // 1 if packed
  int rows, heads, channels;
  bool ragged;  // a sequence may be shorter than its slot

  // The copy engine takes no empty tensor, and only positive strides. Ragged slots must lie whole rows apart.
  bool describable() const;

  TensorMap encode(int box_heads, int box_rows, Gpu& gpu) const;
};

MappedRows mapped_queries(const HeadView& view, const AttentionParams& params, int channels);
MappedRows mapped_keys(const HeadView& view, const AttentionParams& params, int channels);

}  // namespace fattn
