#pragma once

// Run-time choice of the instruction set. The files in simd/ are compiled once for each.
//
//   in a header:   template <Isa> void scale(float* row, int count);
//   in simd/:      template <> void scale<kIsa>(float* row, int count) { ... }
//   in the caller: FATTN_DISPATCH(scale)(row, count);

namespace fattn::cpu {

enum class Isa { kBaseline, kAvx2, kAvx512 };  // the baseline is SSE2 or NEON

// The widest set that the processor has, or the one that FATTN_CPU_ISA names. Throws if that one is missing.
Isa chosen_isa();
const char* isa_name(Isa isa);

}  // namespace fattn::cpu

#ifdef __x86_64__
#define FATTN_DISPATCH(function)                          \
  (chosen_isa() == Isa::kAvx512 ? &function<Isa::kAvx512> \
   : chosen_isa() == Isa::kAvx2 ? &function<Isa::kAvx2>   \
                                : &function<Isa::kBaseline>)
#else
#define FATTN_DISPATCH(function) (&function<Isa::kBaseline>)
#endif
