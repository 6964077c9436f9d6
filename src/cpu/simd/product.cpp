#include "cpu/simd/product.h"

#define FATTN_IN_REGISTERS _Pragma("GCC unroll 16")

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {
namespace {

template <int Rows, int Vectors, class Finish>
FATTN_INLINE void multiply_tile(Left left, Block right, int depth, const Finish& finish) {
  Floats sums[Rows][Vectors];
  FATTN_IN_REGISTERS
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Floats(0);
#pragma GCC unroll 2
  for (int k = 0; k < depth; ++k, left.data += left.depth_stride, right.data += right.stride) {
    Floats factors[Vectors];
    FATTN_IN_REGISTERS
    for (int v = 0; v < Vectors; ++v) factors[v] = load(right.data + v * kLanes);
    FATTN_IN_REGISTERS
    for (int r = 0; r < Rows; ++r) {
      const Floats element(left.data[r * left.row_stride]);
      FATTN_IN_REGISTERS
      for (int v = 0; v < Vectors; ++v) sums[r][v] = xsimd::fma(element, factors[v], sums[r][v]);
    }
  }
  FATTN_IN_REGISTERS
  for (int i = 0; i < Rows * Vectors; ++i)
    finish(i / Vectors, i % Vectors * kLanes, sums[i / Vectors][i % Vectors]);
}

template <int Vectors>
void multiply_vectors(Block result, Left left, Block right, int rows, int depth, Update update) {
  constexpr int kRows = Vectors == 1 ? 8 : 4;  // at least eight sums hide the latency of a multiply-add
  static_assert(kRowStep % kRows == 0);
  for (int row = 0; row < rows; row += kRows, left.data += kRows * left.row_stride) {
    const Block to = result.from(row, 0);
    if (update.kept != nullptr) {
      multiply_tile<kRows, Vectors>(left, right, depth, [&](int r, int column, Floats sum) {
        store(to.row(r) + column, xsimd::fma(load(to.row(r) + column), load(update.kept + column), sum));
      });
    } else {
      multiply_tile<kRows, Vectors>(left, right, depth, [&](int r, int column, Floats sum) {
        store(to.row(r) + column, sum * update.scale);
      });
    }
  }
}

}  // namespace

void multiply_panel(Block result, Left left, Block right, int rows, int vectors, int depth,
                    const Update& update) {
  switch (vectors) {
    case 1: return multiply_vectors<1>(result, left, right, rows, depth, update);
    case 2: return multiply_vectors<2>(result, left, right, rows, depth, update);
    case 3: return multiply_vectors<lesser(3, kPanelVectors)>(result, left, right, rows, depth, update);
    default: return multiply_vectors<kPanelVectors>(result, left, right, rows, depth, update);
  }
}

void accumulate_row(float* result, float kept, Left left, Block right, int vectors, int depth) {
  const auto finish = [&](int, int column, Floats sum) {
    store(result + column, xsimd::fma(load(result + column), Floats(kept), sum));
  };
  const auto take = [&]<int Vectors>() {
    for (; vectors >= Vectors;
         vectors -= Vectors, result += Vectors * kLanes, right.data += Vectors * kLanes) {
      multiply_tile<1, Vectors>(left, right, depth, finish);
    }
  };
  take.operator()<8>();
  take.operator()<4>();
  take.operator()<1>();
}

void dot_rows(Block result, Block rows, const float* other, int count, int vectors, float scale) {
  for (int first = 0; first < count; first += kRowStep) {
    Floats sums[kRowStep];
    FATTN_IN_REGISTERS
    for (Floats& sum : sums) sum = Floats(0);
    for (int column = 0; column < vectors * kLanes; column += kLanes) {
      const Floats factor = load(other + column);
      FATTN_IN_REGISTERS
      for (int r = 0; r < kRowStep; ++r)
        sums[r] = xsimd::fma(load(rows.row(first + r) + column), factor, sums[r]);
    }
    FATTN_IN_REGISTERS
    for (int r = 0; r < kRowStep; ++r) *result.row(first + r) = xsimd::reduce_add(sums[r]) * scale;
  }
}

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE
