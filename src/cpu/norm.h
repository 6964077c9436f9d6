#pragma once

#include <cstddef>

#include "cpu/dispatch.h"
#include "kernels/norm/params.h"
#include "plan/norm_types.h"

namespace fattn::cpu {

// Starts the worker threads, if need be, and returns the size of the `scratch` of both passes.
size_t prepare_norm(const NormTypes& types);

// The backward pass deals its rows out to a fixed number of workers, whichever threads then run them.
int max_norm_workers();
int norm_workers_for(const NormCommon& common);

void norm(const NormParams& params, const NormTypes& types, char* scratch);
void norm_backward(const NormBackwardParams& params, const SumColumnsParams& totals, const NormTypes& types,
                   char* scratch);

// Rows of floats in the scratch memory.
struct NormRows {
  float *weights[2], *biases[2];  // shared; converted once for each call
  float* own[4];                  // of one thread
};

template <Isa>
void load_affine(const NormCommon& common, const View<1> (&biases)[2], const NormTypes& types,
                 const NormRows& rows);
template <Isa>
void norm_rows(const NormParams& params, const NormTypes& types, const NormRows& rows, int begin, int end);
template <Isa>
void differentiate_rows(const NormBackwardParams& params, const NormTypes& types, const NormRows& rows,
                        int worker);
template <Isa>
void sum_columns(const SumColumnsParams& totals, float* row);

}  // namespace fattn::cpu
