#pragma once

#include "kernels/arch/portable.h"

namespace fattn {

// A caller's tensor as kernels see it. Strides count bytes; a broadcast or absent axis has stride 0.
// `data` is null for a tensor that was not declared.
template <int Rank>
struct View {
  char* data;
  i64 strides[Rank];

  FATTN_INLINE explicit operator bool() const { return data != nullptr; }

  // Trailing indices may be left out.
  template <class... Index>
  FATTN_INLINE char* address(Index... index) const {
    static_assert(sizeof...(Index) <= Rank);
    char* at = data;
    int axis = 0;
    ((at += strides[axis++] * static_cast<i64>(index)), ...);
    return at;
  }

  template <class T, class... Index>
  FATTN_INLINE T& at(Index... index) const {
    return *reinterpret_cast<T*>(address(index...));
  }

  // Of a tensor that the kernel never writes.
  template <class T, class... Index>
  FATTN_INLINE T read(Index... index) const {
    return read_constant<T>(address(index...));
  }
};

// (batch or page, row, head, channel). A packed tensor has batch stride 0.
using HeadView = View<4>;
enum HeadAxis { kBatchAxis, kRowAxis, kHeadAxis, kChannelAxis };

// Division of a non-negative int by a number known before the launch, as one multiply.
struct Divisor {
  int value;
  u32 multiplier;
  int shift;

  static constexpr Divisor of(int value) {
    int bits = 0;
    while ((i64{1} << bits) < value) ++bits;
    return {value, static_cast<u32>(((u64{1} << (31 + bits)) + value - 1) / value), 31 + bits};
  }
  FATTN_INLINE int quotient(int x) const {
    return static_cast<int>(u64{multiplier} * static_cast<u32>(x) >> shift);
  }
  FATTN_INLINE int remainder(int x) const { return x - quotient(x) * value; }
};

}  // namespace fattn
