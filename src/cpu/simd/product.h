#pragma once

#include "cpu/simd/vector.h"

// The one matrix product of the CPU device. The left factor is read element by element, so it may lie either
// way round and needs no packing; the right factor and the result have whole vectors along their rows.

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {

inline constexpr int kPanelVectors = kLanes == 16 || !XSIMD_WITH_SSE2 ? 4
                                     : kLanes == 8                    ? 3
                                                                      : 2;  // by registers
inline constexpr int kPanel = kPanelVectors * kLanes;
inline constexpr int kRowStep = 8;  // multiply_panel may compute, and write, up to a multiple of this

struct Left {
  const float* data;
  i64 row_stride, depth_stride;
};

template <class T>
struct Matrix {
  T* data;
  i64 stride;

  FATTN_INLINE T* row(i64 index) const { return data + index * stride; }
  FATTN_INLINE Matrix from(i64 first_row, int first_column) const {
    return {row(first_row) + first_column, stride};
  }
  FATTN_INLINE Left as_left() const { return {data, stride, 1}; }
  FATTN_INLINE Left transposed() const { return {data, 1, stride}; }
};
using Block = Matrix<float>;

// result = product * scale; or, with `kept`, result = result * kept[column] + product. Each product is summed
// from zero, which keeps the rounding error of a long accumulation small.
struct Update {
  float scale = 1;
  const float* kept = nullptr;
};

void multiply_panel(Block result, Left left, Block right, int rows, int vectors, int depth,
                    const Update& update);

// result = result * kept + left * right, for a single row of any number of vectors.
void accumulate_row(float* result, float kept, Left left, Block right, int vectors, int depth);

// result[i * stride] = scale * (row i of `rows`) . `other`, for i up to a multiple of kRowStep.
void dot_rows(Block result, Block rows, const float* other, int count, int vectors, float scale);

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE
