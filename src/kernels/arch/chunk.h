#pragma once

#include "kernels/arch/number.h"
#include "kernels/arch/wave.h"

// Eight neighbouring channels of one row: the unit in which kernels load, convert and store.

namespace fattn {

inline constexpr int kChunk = 8;

template <class T>
struct alignas(sizeof(T) == 1 ? 8 : 16) Chunk {
  static constexpr int kWords = 2 * sizeof(T);
  static constexpr int kPerWord = 4 / sizeof(T);
  u32 words[kWords];

  FATTN_INLINE T operator[](int i) const {
    const u32 bits = words[i / kPerWord] >> (i % kPerWord * 8 * sizeof(T));
    if constexpr (kSame<T, float>) {
      return bit_cast<float>(bits);
    } else {
      return {static_cast<decltype(T::bits)>(bits)};
    }
  }

  // The element must still be zero.
  FATTN_INLINE void insert(int i, T x) {
    if constexpr (kSame<T, float>) {
      words[i] = bit_cast<u32>(x);
    } else {
      words[i / kPerWord] |= u32{x.bits} << (i % kPerWord * 8 * sizeof(T));
    }
  }
};

#ifdef FATTN_AMD

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));

// An address that went through LDS or a select would otherwise be accessed as a flat one.
template <class T>
using Global = __attribute__((address_space(1))) T;

template <class T>
FATTN_INLINE Chunk<T> load_chunk(const char* address) {
  typedef u32 Words __attribute__((ext_vector_type(Chunk<T>::kWords), aligned(alignof(Chunk<T>))));
  const Vector<u32, Chunk<T>::kWords> words = *(const Global<Words>*)address;
  return bit_cast<Chunk<T>>(words);
}

template <class T>
FATTN_INLINE void store_chunk(char* address, const Chunk<T>& chunk) {
  typedef u32 Words __attribute__((ext_vector_type(Chunk<T>::kWords), aligned(alignof(Chunk<T>))));
  *(Global<Words>*)address = bit_cast<Vector<u32, Chunk<T>::kWords>>(chunk);
}

template <class T>
FATTN_INLINE T load_element(const char* address) {
  using Bits = Either<sizeof(T) == 1, u8, Either<sizeof(T) == 2, u16, u32>>;
  return bit_cast<T>(Bits{*(const Global<Bits>*)address});
}

FATTN_INLINE u32 low_halves(u32 low, u32 high) { return __builtin_amdgcn_perm(high, low, 0x05040100); }
FATTN_INLINE u32 high_halves(u32 low, u32 high) { return __builtin_amdgcn_perm(high, low, 0x07060302); }

// Two 16-bit values in one word. Where bf16 is rounded in software, `KeepNan = false` saves the test for NaN.
template <class T, bool KeepNan = true>
FATTN_INLINE u32 pack(float low, float high) {
  const Vector<float, 2> pair{low, high};
  if constexpr (kSame<T, Half>) return bit_cast<u32>(__builtin_convertvector(pair, Vector<_Float16, 2>));
#ifdef __gfx950__
  return bit_cast<u32>(__builtin_convertvector(pair, Vector<__bf16, 2>));
#else
  const auto rounded = [](float x) FATTN_LAMBDA {
    return KeepNan && x != x ? 0x7fc00000 : detail::round_bits<16>(bit_cast<u32>(x));
  };
  return high_halves(rounded(low), rounded(high));
#endif
}

#else

template <class T>
FATTN_INLINE Chunk<T> load_chunk(const char* address) {
  __builtin_assume(__isGlobal(address));
  return *reinterpret_cast<const Chunk<T>*>(address);
}

template <class T>
FATTN_INLINE void store_chunk(char* address, const Chunk<T>& chunk) {
  __builtin_assume(__isGlobal(address));
  *reinterpret_cast<Chunk<T>*>(address) = chunk;
}

template <class T>
FATTN_INLINE T load_element(const char* address) {
  __builtin_assume(__isGlobal(address));
  return *reinterpret_cast<const T*>(address);
}

template <class T, bool KeepNan = true>
FATTN_INLINE u32 pack(float low, float high) {
  u32 word;
  if constexpr (kSame<T, Half>) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  if constexpr (kSame<T, BFloat16>) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

#endif

template <class T, bool KeepNan = true>
FATTN_INLINE Chunk<T> to_chunk(const float (&values)[kChunk]) {
  Chunk<T> chunk{};
  FATTN_UNROLL
  for (int i = 0; i < kChunk; i += 2) {
    if constexpr (sizeof(T) == 2) {
      chunk.words[i / 2] = pack<T, KeepNan>(values[i], values[i + 1]);
    } else {
      chunk.insert(i, from_float<T>(values[i]));
      chunk.insert(i + 1, from_float<T>(values[i + 1]));
    }
  }
  return chunk;
}

template <class T>
FATTN_INLINE void to_floats(float (&values)[kChunk], const Chunk<T>& chunk) {
  FATTN_UNROLL
  for (int i = 0; i < kChunk; ++i) values[i] = to_float(chunk[i]);
}

// The first `count` >= 1 channels at `address`; the last of them fills the rest. `Aligned` promises a whole,
// contiguous chunk on its natural boundary.
template <class T, bool Aligned>
FATTN_INLINE Chunk<T> load_channels(const char* address, i64 stride, int count) {
  if constexpr (Aligned) {
    return load_chunk<T>(address);
  } else {
    Chunk<T> chunk{};
    FATTN_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      chunk.insert(i, load_element<T>(address));
      address += i + 1 < count ? stride : 0;
    }
    return chunk;
  }
}

template <bool Aligned, class T>
FATTN_INLINE void store_channels(char* address, i64 stride, int count, const Chunk<T>& chunk) {
  if constexpr (Aligned) {
    store_chunk(address, chunk);
  } else {
    FATTN_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      if (i < count) *reinterpret_cast<T*>(address + i * stride) = chunk[i];
    }
  }
}

}  // namespace fattn
