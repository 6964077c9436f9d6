#pragma once

#include "kernels/arch/portable.h"

// Threads, waves and workgroups. Workgroups are one-dimensional. Every lane of a wave must reach a cross-lane
// operation together.

#ifdef FATTN_AMD

// A compute unit, as HIP counts them, has four SIMDs.
#define FATTN_KERNEL(name, Body)                                                                         \
  extern "C"                                                                                             \
      __attribute__((global, amdgpu_flat_work_group_size(Config::kThreads, Config::kThreads),            \
                     amdgpu_waves_per_eu((Config::kResident * Config::kThreads / kLanes + 3) / 4))) void \
      name(const Body::Params params) {                                                                  \
    Body::run(params);                                                                                   \
  }

namespace fattn {

#ifdef __GFX9__
inline constexpr int kLanes = 64;
#else
inline constexpr int kLanes = 32;
#endif

FATTN_INLINE int thread_index() { return static_cast<int>(__builtin_amdgcn_workitem_id_x()); }
FATTN_INLINE int workgroup_x() { return static_cast<int>(__builtin_amdgcn_workgroup_id_x()); }
FATTN_INLINE int workgroup_y() { return static_cast<int>(__builtin_amdgcn_workgroup_id_y()); }
FATTN_INLINE int workgroup_z() { return static_cast<int>(__builtin_amdgcn_workgroup_id_z()); }

// Tells the compiler that all lanes hold the same value.
FATTN_INLINE int uniform(int x) { return __builtin_amdgcn_readfirstlane(x); }

#ifdef __GFX12__
__attribute__((device)) void wait_for_lds(u16 pending) __asm("llvm.amdgcn.s.wait.dscnt");
#endif

// Orders shared memory among the threads of the workgroup. A fence would make RDNA wait for its global loads
// too, and at the head of a loop LLVM can drop a fence's wait for LDS writes that arrive by the back edge.
FATTN_INLINE void barrier() {
  asm volatile("" ::: "memory");
#if defined(__GFX12__)
  wait_for_lds(0);
#elif defined(__GFX11__)
  __builtin_amdgcn_s_waitcnt(0xfc07);  // lgkmcnt(0)
#else
  __builtin_amdgcn_s_waitcnt(0xc07f);
#endif
  __builtin_amdgcn_s_barrier();
  asm volatile("" ::: "memory");
}

FATTN_INLINE u64 ballot(bool x) {
#ifdef __GFX9__
  return __builtin_amdgcn_ballot_w64(x);
#else
  return __builtin_amdgcn_ballot_w32(x);
#endif
}
FATTN_INLINE bool any_lane(bool x) { return ballot(x) != 0; }
FATTN_INLINE int count_lanes(bool x) { return __builtin_popcountll(ballot(x)); }
FATTN_INLINE int first_lane_with(bool x) { return __builtin_ffsll(ballot(x)) - 1; }  // -1 if there is none

// `lane` must be the same in all lanes.
FATTN_INLINE int from_lane(int x, int lane) { return __builtin_amdgcn_readlane(x, lane); }

template <class T>
FATTN_INLINE T shuffle(T x, int lane) {
  return bit_cast<T>(__builtin_amdgcn_ds_bpermute(lane * 4, bit_cast<int>(x)));
}

// A move within 16 lanes, which unlike a shuffle does not go through LDS.
template <int Control, class T>
FATTN_INLINE T move_in_row(T x) {
  return bit_cast<T>(__builtin_amdgcn_mov_dpp(bit_cast<int>(x), Control, 0xf, 0xf, true));
}

// `lane` must fold to a constant.
FATTN_INLINE u32 from_quad_lane(u32 x, int lane) {
  return lane == 0   ? move_in_row<0x00>(x)
         : lane == 1 ? move_in_row<0x55>(x)
         : lane == 2 ? move_in_row<0xaa>(x)
                     : move_in_row<0xff>(x);
}

template <int Mask, class T>
FATTN_INLINE T shuffle_xor(T x) {
  if constexpr (Mask == 1) return move_in_row<0xb1>(x);   // quad_perm:[1,0,3,2]
  if constexpr (Mask == 2) return move_in_row<0x4e>(x);   // quad_perm:[2,3,0,1]
  if constexpr (Mask == 8) return move_in_row<0x128>(x);  // row_ror:8
#ifndef __GFX9__
  if constexpr (Mask == 16) {
    const u32 bits = bit_cast<u32>(x);
    return bit_cast<T>(__builtin_amdgcn_permlanex16(bits, bits, 0x76543210, 0xfedcba98, true, false));
  }
#endif
  if constexpr (Mask < 32)
    return bit_cast<T>(__builtin_amdgcn_ds_swizzle(bit_cast<int>(x), Mask << 10 | 0x1f));
  return shuffle(x, (thread_index() % kLanes) ^ Mask);
}

// Makes the compiler have `x` in a register here, and forget where it came from.
template <class T>
FATTN_INLINE void pin(T& x) {
  asm volatile("" : "+v"(x));
}

// The kernel's argument, read again. What is used of it is loaded here at once, where otherwise all of it is
// loaded on entry, spilled, and waited for piece by piece.
template <class Params>
FATTN_INLINE Params afresh(const Params&) {
  auto* argument = __builtin_amdgcn_kernarg_segment_ptr();
  asm volatile("" : "+s"(argument));
  return *(const Params*)argument;
}

// LLVM may put a WMMA off until its result is used, past branches and barriers, and hold its operands until
// then.
template <class Sums>
FATTN_INLINE void keep_product_here([[maybe_unused]] Sums& sums) {
#if defined(__GFX11__) || defined(__GFX12__)
  pin(sums);
#endif
}

// The compiler moves no instruction across this point.
FATTN_INLINE void keep_order() { __builtin_amdgcn_sched_barrier(0); }

// The wave issues before the others of its SIMD.
FATTN_INLINE void go_first() { __builtin_amdgcn_s_setprio(1); }
FATTN_INLINE void go_last() { __builtin_amdgcn_s_setprio(0); }

// Only vector, scalar and transcendental arithmetic may cross this point.
FATTN_INLINE void keep_reads_and_products_in_order() { __builtin_amdgcn_sched_barrier(0x406); }

FATTN_INLINE void raise_atomically(u32& largest, u32 x) {
  __hip_atomic_fetch_max(&largest, x, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// The workgroup's one block of shared memory.
template <class T, class Config>
FATTN_INLINE T& shared_memory() {
  __attribute__((shared)) T block;
  return block;
}

}  // namespace fattn

#else

#define FATTN_KERNEL(name, Body)                                                    \
  extern "C" __global__ void __launch_bounds__(Config::kThreads, Config::kResident) \
      name(const __grid_constant__ Body::Params params) {                           \
    Body::run(params);                                                              \
  }

namespace fattn {

inline constexpr int kLanes = 32;
inline constexpr u32 kAllLanes = ~0u;

FATTN_INLINE int thread_index() { return threadIdx.x; }
FATTN_INLINE int workgroup_x() { return blockIdx.x; }
FATTN_INLINE int workgroup_y() { return blockIdx.y; }
FATTN_INLINE int workgroup_z() { return blockIdx.z; }
FATTN_INLINE int uniform(int x) { return __shfl_sync(kAllLanes, x, 0); }
FATTN_INLINE void barrier() { __syncthreads(); }
FATTN_INLINE bool any_lane(bool x) { return __any_sync(kAllLanes, x); }
FATTN_INLINE int count_lanes(bool x) { return __popc(__ballot_sync(kAllLanes, x)); }
FATTN_INLINE int first_lane_with(bool x) { return __ffs(__ballot_sync(kAllLanes, x)) - 1; }
FATTN_INLINE int from_lane(int x, int lane) { return __shfl_sync(kAllLanes, x, lane); }

template <class T>
FATTN_INLINE T shuffle(T x, int lane) {
  return __shfl_sync(kAllLanes, x, lane);
}

template <int Mask, class T>
FATTN_INLINE T shuffle_xor(T x) {
  return __shfl_xor_sync(kAllLanes, x, Mask);
}

FATTN_INLINE void pin(float& x) { asm volatile("" : "+f"(x)::"memory"); }
FATTN_INLINE void pin(u32& x) { asm volatile("" : "+r"(x)::"memory"); }
FATTN_INLINE void pin(int& x) { asm volatile("" : "+r"(x)::"memory"); }
FATTN_INLINE void pin(const char*& x) { asm volatile("" : "+l"(x)::"memory"); }

template <class Params>
FATTN_INLINE const Params& afresh(const Params& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it lasts as long as the kernel
}

template <class Sums>
FATTN_INLINE void keep_product_here(Sums&) {}
FATTN_INLINE void keep_order() {}
FATTN_INLINE void go_first() {}
FATTN_INLINE void go_last() {}

FATTN_INLINE void keep_reads_and_products_in_order() {}
FATTN_INLINE void raise_atomically(u32& largest, u32 x) { atomicMax(&largest, x); }
FATTN_INLINE void add_atomically(float& sum, float x) { atomicAdd(&sum, x); }

// Past 48 KiB the planner must reserve it.
template <class T, class Config>
FATTN_INLINE T& shared_memory() {
  if constexpr (Config::kSharedBytes == 0) {
    __shared__ T block;
    return block;
  } else {
    static_assert(sizeof(T) <= Config::kSharedBytes);
    extern __shared__ __align__(1024) char reserved[];
    return *reinterpret_cast<T*>(reserved);
  }
}

FATTN_INLINE u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

}  // namespace fattn

#endif

namespace fattn {

// A kernel launched early may start once all workgroups of the one before it allow that, and must wait before
// it reads that kernel's results. One of its threads must wait before it ends. Where launches never overlap,
// both do nothing.
#if defined(FATTN_NVIDIA) && __CUDA_ARCH__ >= 900
FATTN_INLINE void allow_next_kernel() { asm volatile("griddepcontrol.launch_dependents;"); }
FATTN_INLINE void await_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
FATTN_INLINE void allow_next_kernel() {}
FATTN_INLINE void await_previous_kernel() {}
#endif

FATTN_INLINE int lane_index() { return static_cast<u32>(thread_index()) % kLanes; }
FATTN_INLINE int wave_index() { return uniform(static_cast<u32>(thread_index()) / kLanes); }

struct Add {
  template <class T>
  FATTN_INLINE T operator()(T a, T b) const {
    return a + b;
  }
};
struct Max {
  FATTN_INLINE float operator()(float a, float b) const { return max_number(a, b); }
};

// Combines every `Stride`th lane of each aligned group of `Width`; all of them get the result.
template <int Width = kLanes, int Stride = 1, class T, class Combine>
FATTN_INLINE T reduce_lanes(T x, Combine combine) {
  if constexpr (Width == Stride) {
    return x;
  } else {
    return reduce_lanes<Width / 2, Stride>(combine(x, shuffle_xor<Width / 2>(x)), combine);
  }
}

// The same for several values, and a `width` that is a power of two known only at run time.
template <int Mask = 1, int N, class Combine>
FATTN_INLINE void reduce_some_lanes(float (&values)[N], int width, Combine combine) {
  if constexpr (Mask < kLanes) {
    if (Mask >= width) return;
    for (float& x : values) x = combine(x, shuffle_xor<Mask>(x));
    reduce_some_lanes<2 * Mask>(values, width, combine);
  }
}

// The sum over this lane and those before it.
FATTN_INLINE int running_sum(int x) {
  FATTN_UNROLL
  for (int distance = 1; distance < kLanes; distance *= 2) {
    const int before = shuffle(x, (lane_index() - distance) & (kLanes - 1));
    x += lane_index() >= distance ? before : 0;
  }
  return x;
}

}  // namespace fattn
