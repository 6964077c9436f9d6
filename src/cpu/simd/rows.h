#pragma once

#include "fattn.h"
#include "kernels/arch/portable.h"

// Between a row of a caller's tensor, of any floating type and byte stride, and contiguous floats. Exactly
// `count` elements are read and written.

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {

void load_row(float* to, const char* from, i64 stride, int count, fattn_dtype type);
void store_row(char* to, i64 stride, const float* from, int count, fattn_dtype type);

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE
