#pragma once

// What lets one header compile under hipRTC, NVRTC and the host compiler. Kernels include no system header.

#if defined(__HIP_DEVICE_COMPILE__) || defined(__HIP__)
#define FATTN_AMD 1
#define FATTN_INLINE __attribute__((device, always_inline)) inline
#define FATTN_LAMBDA __attribute__((always_inline))
#define FATTN_UNROLL _Pragma("unroll")
#define FATTN_KEEP_LOOP _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define FATTN_NVIDIA 1
#define FATTN_INLINE __device__ __forceinline__
#define FATTN_LAMBDA
#define FATTN_UNROLL _Pragma("unroll")
#define FATTN_KEEP_LOOP _Pragma("unroll 1")
#else
#define FATTN_INLINE __attribute__((always_inline)) inline
#define FATTN_LAMBDA
#define FATTN_UNROLL
#define FATTN_KEEP_LOOP
#endif

namespace fattn {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using i64 = long;
using u64 = unsigned long;
static_assert(sizeof(i64) == 8);

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <bool Condition, class Then, class Otherwise>
struct Choice {
  using Type = Then;
};
template <class Then, class Otherwise>
struct Choice<false, Then, Otherwise> {
  using Type = Otherwise;
};
template <bool Condition, class Then, class Otherwise>
using Either = typename Choice<Condition, Then, Otherwise>::Type;

template <class To, class From>
FATTN_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef FATTN_NVIDIA
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

// Reads memory that the kernel never writes. Where all lanes share the address, AMD then uses its scalar
// unit.
template <class T>
FATTN_INLINE T read_constant(const void* address) {
#ifdef FATTN_AMD
  return *(const __attribute__((address_space(4))) T*)address;
#else
  return *static_cast<const T*>(address);
#endif
}

template <class T>
FATTN_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
FATTN_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
template <class T>
FATTN_INLINE constexpr T clamp(T x, T low, T high) {
  return lesser(greater(x, low), high);
}
template <class T>
FATTN_INLINE constexpr T divide_up(T a, T b) {
  return (a + b - 1) / b;
}
template <class T>
FATTN_INLINE constexpr T round_up(T a, T b) {
  return divide_up(a, b) * b;
}

// A loop that is unrolled even where LLVM finds it too large, and would put the arrays that it indexes in
// memory.
template <int End, int Index = 0, class Body>
FATTN_INLINE void unrolled(Body body) {
  if constexpr (Index < End) {
    body(Index);
    unrolled<End, Index + 1>(body);
  }
}

inline constexpr float kLog2E = 1.4426950408889634f;
inline constexpr float kLn2 = 0.6931471805599453f;

FATTN_INLINE float infinity() { return bit_cast<float>(0x7f800000u); }
FATTN_INLINE float not_a_number() { return bit_cast<float>(0x7fc00000u); }

// Single instructions on a GPU: good to about an ulp, and subnormals may count as zero.
#if defined(FATTN_AMD)
FATTN_INLINE float fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
FATTN_INLINE float fast_log2(float x) { return __builtin_amdgcn_logf(x); }
FATTN_INLINE float fast_reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
FATTN_INLINE float fast_rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }
#elif defined(FATTN_NVIDIA)
#define FATTN_APPROXIMATE(name, instruction)                       \
  FATTN_INLINE float name(float x) {                               \
    asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x)); \
    return x;                                                      \
  }
FATTN_APPROXIMATE(fast_exp2, "ex2")
FATTN_APPROXIMATE(fast_log2, "lg2")
FATTN_APPROXIMATE(fast_reciprocal, "rcp")
FATTN_APPROXIMATE(fast_rsqrt, "rsqrt")
#undef FATTN_APPROXIMATE
#else
FATTN_INLINE float fast_exp2(float x) { return __builtin_exp2f(x); }
FATTN_INLINE float fast_log2(float x) { return __builtin_log2f(x); }
FATTN_INLINE float fast_reciprocal(float x) { return 1 / x; }
FATTN_INLINE float fast_rsqrt(float x) { return 1 / __builtin_sqrtf(x); }
#endif

// The host also serves f32, in which the rounding of kLog2E and kLn2 would show as drift.
#if defined(FATTN_AMD) || defined(FATTN_NVIDIA)
FATTN_INLINE float fast_exp(float x) { return fast_exp2(x * kLog2E); }
FATTN_INLINE float fast_log(float x) { return fast_log2(x) * kLn2; }
#else
FATTN_INLINE float fast_exp(float x) { return __builtin_expf(x); }
FATTN_INLINE float fast_log(float x) { return __builtin_logf(x); }
#endif

// max_number and min_number return the other argument when one is NaN.
#ifdef FATTN_NVIDIA
FATTN_INLINE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
FATTN_INLINE float max_number(float a, float b) { return fmaxf(a, b); }
FATTN_INLINE float min_number(float a, float b) { return fminf(a, b); }
FATTN_INLINE float magnitude(float x) { return fabsf(x); }
#else
FATTN_INLINE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
FATTN_INLINE float max_number(float a, float b) { return __builtin_fmaxf(a, b); }
FATTN_INLINE float min_number(float a, float b) { return __builtin_fminf(a, b); }
FATTN_INLINE float magnitude(float x) { return __builtin_fabsf(x); }
#endif

}  // namespace fattn
