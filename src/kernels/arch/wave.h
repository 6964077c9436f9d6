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

// Orders shared and global memory among the threads of the workgroup. At the head of a loop, LLVM can drop
// the fence's wait for LDS writes that arrive by the back edge; it keeps an explicit one.
FATTN_INLINE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
#if defined(__GFX12__)
  wait_for_lds(0);
#elif defined(__GFX11__)
  __builtin_amdgcn_s_waitcnt(0xfc07);  // lgkmcnt(0)
#else
  __builtin_amdgcn_s_waitcnt(0xc07f);
#endif
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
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

template <class T>
FATTN_INLINE T shuffle(T x, int lane) {
  return bit_cast<T>(__builtin_amdgcn_ds_bpermute(lane * 4, bit_cast<int>(x)));
}

template <int Mask, class T>
FATTN_INLINE T shuffle_xor(T x) {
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

// LLVM may put a WMMA off until its result is used, past branches and barriers, and hold its operands until
// then.
template <class Sums>
FATTN_INLINE void keep_product_here([[maybe_unused]] Sums& sums) {
#ifndef __GFX9__
  pin(sums);
#endif
}

// The compiler moves no instruction across this point.
FATTN_INLINE void keep_order() { __builtin_amdgcn_sched_barrier(0); }

// The wave issues before the others of its SIMD.
FATTN_INLINE void go_first() { __builtin_amdgcn_s_setprio(1); }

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

template <class Sums>
FATTN_INLINE void keep_product_here(Sums&) {}
FATTN_INLINE void keep_order() {}
FATTN_INLINE void keep_reads_and_products_in_order() {}
FATTN_INLINE void raise_atomically(u32& largest, u32 x) { atomicMax(&largest, x); }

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
// it reads that kernel's results or ends. Where launches never overlap, both do nothing.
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

// Combines each aligned group of `Width` lanes; all of them get the result.
template <int Width = kLanes, class T, class Combine>
FATTN_INLINE T reduce_lanes(T x, Combine combine) {
  if constexpr (Width == 1) {
    return x;
  } else {
    return reduce_lanes<Width / 2>(combine(x, shuffle_xor<Width / 2>(x)), combine);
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
