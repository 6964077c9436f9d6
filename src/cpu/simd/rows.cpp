#include "cpu/simd/rows.h"

#if defined(__F16C__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "kernels/arch/number.h"

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {
namespace {

// The compiler vectorises these two loops for f32 and bf16. The overloads after them serve the other types.
template <class T>
FATTN_INLINE void widen(float* __restrict to, const T* __restrict from, int count) {
  for (int i = 0; i < count; ++i) to[i] = to_float(from[i]);
}

template <class T>
FATTN_INLINE void narrow(T* __restrict to, const float* __restrict from, int count) {
  for (int i = 0; i < count; ++i) to[i].bits = from_float<T>(from[i]).bits;
}

FATTN_INLINE void narrow(float* to, const float* from, int count) { widen(to, from, count); }

FATTN_INLINE void widen(float* to, const Half* from, int count, float scale = 1) {
  int i = 0;
#if defined(__F16C__)
  for (; i + 8 <= count; i += 8) {
    _mm256_storeu_ps(to + i,
                     _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))) * scale);
  }
#elif defined(__aarch64__)
  for (; i + 4 <= count; i += 4)
    vst1q_f32(to + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(&from[i].bits))) * scale);
#else
  // SSE2 has no such instruction, and the compiler's routine takes an element at a time.
  for (; i < count; ++i) {
    const u32 size = from[i].bits & 0x7fff, sign = from[i].bits & 0x8000;
    const u32 finite = bit_cast<u32>(bit_cast<float>(size << 13) * 0x1p112f);
    to[i] = bit_cast<float>(finite | (size >= 0x7c00 ? 0x7f800000 : 0) | sign << 16) * scale;
  }
#endif
  for (; i < count; ++i) to[i] = to_float(from[i]) * scale;
}

FATTN_INLINE void narrow(Half* to, const float* from, int count) {
  int i = 0;
#if defined(__F16C__)
  for (; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__aarch64__)
  for (; i + 4 <= count; i += 4)
    vst1_u16(&to[i].bits, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + i))));
#endif
  for (; i < count; ++i) to[i] = from_float<Half>(from[i]);
}

// to_float's steps, each over a run of elements: move the fields into a half, widen it, correct the bias.
template <int M, int Bias, u32 Largest, u32 Nan>
FATTN_INLINE void widen(float* __restrict to, const Float8<M, Bias, Largest, Nan>* from, int count) {
  constexpr int kRun = 256;
  constexpr u16 kNanBits = Nan == 0x80 ? 0xff : 0x7f, kHalfNan = 0x7e00;
  for (; count > 0; count -= kRun, from += kRun, to += kRun) {
    const int run = lesser(count, kRun);
    Half moved[kRun];
    for (int i = 0; i < run; ++i) {
      const u16 code = from[i].bits;
      moved[i].bits = (code & kNanBits) == Nan
                          ? kHalfNan
                          : static_cast<u16>((code & 0x80) << 8 | (code & 0x7f) << (10 - M));
    }
    widen(to, moved, run, 1 << (15 - Bias));
  }
}

template <class Visit>
FATTN_INLINE void with_type(fattn_dtype type, const Visit& visit) {
  switch (type) {
    case FATTN_F16: return visit(Half{});
    case FATTN_BF16: return visit(BFloat16{});
    case FATTN_F8_E4M3FN: return visit(E4M3{});
    case FATTN_F8_E4M3FNUZ: return visit(E4M3Fnuz{});
    case FATTN_F8_E5M2: return visit(E5M2{});
    default: return visit(float{});
  }
}

}  // namespace

void load_row(float* to, const char* from, i64 stride, int count, fattn_dtype type) {
  with_type(type, [&]<class T>(T) __attribute__((always_inline)) {
    if (stride == sizeof(T)) return widen(to, reinterpret_cast<const T*>(from), count);
    for (int i = 0; i < count; ++i) to[i] = to_float(*reinterpret_cast<const T*>(from + i * stride));
  });
}

void store_row(char* to, i64 stride, const float* from, int count, fattn_dtype type) {
  with_type(type, [&]<class T>(T) __attribute__((always_inline)) {
    if (stride == sizeof(T)) return narrow(reinterpret_cast<T*>(to), from, count);
    for (int i = 0; i < count; ++i) *reinterpret_cast<T*>(to + i * stride) = from_float<T>(from[i]);
  });
}

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE
