#pragma once

#include "kernels/arch/chunk.h"

// A run is the first `Width` (8, 4 or 1) elements of a chunk: what a thread of a streaming kernel moves with
// one access. Its address is a multiple of its size, or of 16 bytes if that is less.

namespace fattn {
namespace detail {

// The type whose whole chunk is as large as half a chunk of T.
template <class T>
struct HalfSized {
  using Type = E4M3;
};
template <>
struct HalfSized<float> {
  using Type = Half;
};

template <class To, class From>
FATTN_INLINE Chunk<To> leading_words(const Chunk<From>& from) {
  Chunk<To> to{};
  FATTN_UNROLL
  for (int i = 0; i < lesser(Chunk<To>::kWords + 0, Chunk<From>::kWords + 0); ++i)
    to.words[i] = from.words[i];
  return to;
}

}  // namespace detail

template <class T, int Width>
FATTN_INLINE Chunk<T> load_run(const char* address) {
  if constexpr (Width == kChunk) {
    return load_chunk<T>(address);
  } else if constexpr (Width == 4) {
    static_assert(sizeof(T) > 1);
    return detail::leading_words<T>(load_chunk<typename detail::HalfSized<T>::Type>(address));
  } else {
    Chunk<T> chunk{};
    chunk.insert(0, *reinterpret_cast<const T*>(address));
    return chunk;
  }
}

template <class T, int Width>
FATTN_INLINE void store_run(char* address, const float (&values)[Width]) {
  if constexpr (Width == kChunk) {
    store_chunk(address, to_chunk<T>(values));
  } else if constexpr (Width == 4) {
    const float padded[kChunk] = {values[0], values[1], values[2], values[3]};
    const Chunk<T> chunk = to_chunk<T>(padded);
    if constexpr (sizeof(T) == 1) {
      *reinterpret_cast<u32*>(address) = chunk.words[0];
    } else {
      store_chunk(address, detail::leading_words<typename detail::HalfSized<T>::Type>(chunk));
    }
  } else {
    *reinterpret_cast<T*>(address) = from_float<T>(values[0]);
  }
}

}  // namespace fattn
