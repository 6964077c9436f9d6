#pragma once

#include <cstddef>

#include "kernels/attention/params.h"
#include "kernels/attention/partial.h"
#include "plan/attention_types.h"
#include "plan/descriptor.h"

// The CPU device. Each call returns when its work is done, and allocates nothing.

namespace fattn::cpu {

// Starts the worker threads, if need be, and returns the workspace that `attention` needs within the bounds.
size_t prepare_attention(const AttentionOptions& options);

// `options` gives the splits and batch invariance; all else is in `params`.
void attention(const AttentionParams& params, const AttentionTypes& types, const AttentionOptions& options,
               char* workspace);

// The workspace that `attention_backward` needs within the bounds.
size_t prepare_attention_backward(const AttentionOptions& options);

// Writes every gradient, also in a call with no sequences, no queries or no keys. All repeat bit for bit.
void attention_backward(const BackwardParams& params, const AttentionTypes& types,
                        const AttentionOptions& options, char* workspace);

void append(const AppendParams& params, const AttentionTypes& types);

void merge(const MergeParams& params, fattn_dtype parts_type, fattn_dtype out_type);

}  // namespace fattn::cpu
