# Code generated from include/fattn.h by tools/abi/update.py. DO NOT EDIT.

const ABI_VERSION = 1
const MAX_RANK = 5
const SONAME = "libfattn.so.0"

"The values of `fattn_status`."
@enum Status::Int32 begin
    OK = 0
    INVALID_ARGUMENT = 1
    UNSUPPORTED = 2
    NO_DEVICE = 3
    NO_COMPILER = 4
    COMPILE_FAILED = 5
    OUT_OF_MEMORY = 6
    DEVICE_ERROR = 7
    INTERNAL_ERROR = 8
end

"The values of `fattn_dtype`."
@enum Dtype::Int32 begin
    F16 = 1
    BF16 = 2
    F32 = 3
    F8_E4M3FN = 4
    F8_E4M3FNUZ = 5
    F8_E5M2 = 6
    I32 = 7
    I64 = 8
    BOOL = 9
end

"The values of `fattn_role`."
@enum Role::Int32 begin
    Q = 0
    K = 1
    V = 2
    OUT = 3
    LSE = 4
    CU_SEQLENS_Q = 5
    CU_SEQLENS_K = 6
    SEQUSED_Q = 7
    SEQUSED_K = 8
    BIAS = 9
    MASK = 10
    SEGMENT_IDS_Q = 11
    SEGMENT_IDS_K = 12
    ALIBI_SLOPES = 13
    SINKS = 14
    PAGE_TABLE = 20
    CACHE_BATCH_INDEX = 21
    CACHE_LEFTPAD = 22
    K_NEW = 23
    V_NEW = 24
    CU_SEQLENS_NEW = 25
    K_DESCALE = 26
    V_DESCALE = 27
    ROTARY_COS = 30
    ROTARY_SIN = 31
    ROTARY_OFFSETS = 32
    RNG_STATE = 35
    RNG_STATE_HOST = 36
    DROPOUT_MASK = 37
    DOUT = 40
    DQ = 41
    DK = 42
    DV = 43
    DLSE = 44
    DBIAS = 45
    DSINKS = 46
    OUT_PARTS = 50
    LSE_PARTS = 51
    X = 60
    WEIGHT = 61
    RESIDUAL = 62
    RESIDUAL_OUT = 63
    ROW_SCALE = 64
    X1 = 65
    WEIGHT1 = 66
    BIAS1 = 67
    OUT1 = 68
    DROPOUT_MASK1 = 69
    DX = 70
    DX1 = 71
    DWEIGHT = 72
    DWEIGHT1 = 73
    DBIAS1 = 74
    DOUT1 = 75
    DRESIDUAL = 76
    DRESIDUAL_OUT = 77
end

const WRITTEN_FORWARD = (OUT, LSE, DROPOUT_MASK, RESIDUAL_OUT, OUT1, DROPOUT_MASK1)
const WRITTEN_BY_APPEND = (K, V)
const WRITTEN_BACKWARD = (DQ, DK, DV, DBIAS, DSINKS, DX, DX1, DWEIGHT, DWEIGHT1, DBIAS1, DRESIDUAL)

struct Tensor
    data::Ptr{Cvoid}
    role::Int32
    dtype::Int32
    rank::Int64
    shape::NTuple{5,Int64}
    strides::NTuple{5,Int64}
end

const SYMBOL_NAMES = (
    :fattn_abi_version,
    :fattn_version,
    :fattn_last_error,
    :fattn_device_open,
    :fattn_device_open_target,
    :fattn_device_close,
    :fattn_device_name,
    :fattn_device_target,
    :fattn_system_info,
    :fattn_add_compiler_folder,
    :fattn_malloc,
    :fattn_free,
    :fattn_copy_to_device,
    :fattn_copy_to_host,
    :fattn_stream_create,
    :fattn_stream_destroy,
    :fattn_stream_synchronize,
    :fattn_desc_destroy,
    :fattn_desc_set_tensor,
    :fattn_desc_set_aligned,
    :fattn_desc_set_backward,
    :fattn_desc_set_deterministic,
    :fattn_desc_set_dropout,
    :fattn_desc_set_rotary_interleaved,
    :fattn_desc_set_portable,
    :fattn_desc_set_candidate,
    :fattn_attention_create,
    :fattn_attention_set_bounds,
    :fattn_attention_set_value_dim,
    :fattn_attention_set_scale,
    :fattn_attention_set_causal,
    :fattn_attention_set_top_left,
    :fattn_attention_set_window,
    :fattn_attention_set_chunk,
    :fattn_attention_set_softcap,
    :fattn_attention_set_splits,
    :fattn_attention_set_batch_invariant,
    :fattn_merge_create,
    :fattn_layer_norm_create,
    :fattn_rms_norm_create,
    :fattn_norm_set_epsilon,
    :fattn_norm_set_zero_centered,
    :fattn_rotary_create,
    :fattn_rotary_set_conjugate,
    :fattn_supported,
    :fattn_plan_create,
    :fattn_plan_destroy,
    :fattn_plan_describe,
    :fattn_plan_workspace_size,
    :fattn_plan_backward_workspace_size,
    :fattn_execute,
    :fattn_execute_backward,
)

fattn_abi_version() = ccall(symbol(1), Int32, ())
fattn_version() = ccall(symbol(2), Cstring, ())
fattn_last_error() = ccall(symbol(3), Cstring, ())
fattn_device_open(name, device) = ccall(symbol(4), Int32, (Cstring,Ref{Ptr{Cvoid}},), name, device)
fattn_device_open_target(target, device) = ccall(symbol(5), Int32, (Cstring,Ref{Ptr{Cvoid}},), target, device)
fattn_device_close(device) = ccall(symbol(6), Cvoid, (Ptr{Cvoid},), device)
fattn_device_name(device) = ccall(symbol(7), Cstring, (Ptr{Cvoid},), device)
fattn_device_target(device) = ccall(symbol(8), Cstring, (Ptr{Cvoid},), device)
fattn_system_info(json) = ccall(symbol(9), Int32, (Ref{Cstring},), json)
fattn_add_compiler_folder(folder) = ccall(symbol(10), Int32, (Cstring,), folder)
fattn_malloc(device, size, pointer) = ccall(symbol(11), Int32, (Ptr{Cvoid},Csize_t,Ref{Ptr{Cvoid}},), device, size, pointer)
fattn_free(device, pointer) = ccall(symbol(12), Int32, (Ptr{Cvoid},Ptr{Cvoid},), device, pointer)
fattn_copy_to_device(device, to, from, size, stream) = ccall(symbol(13), Int32, (Ptr{Cvoid},Ptr{Cvoid},Ptr{Cvoid},Csize_t,Ptr{Cvoid},), device, to, from, size, stream)
fattn_copy_to_host(device, to, from, size, stream) = ccall(symbol(14), Int32, (Ptr{Cvoid},Ptr{Cvoid},Ptr{Cvoid},Csize_t,Ptr{Cvoid},), device, to, from, size, stream)
fattn_stream_create(device, stream) = ccall(symbol(15), Int32, (Ptr{Cvoid},Ref{Ptr{Cvoid}},), device, stream)
fattn_stream_destroy(device, stream) = ccall(symbol(16), Int32, (Ptr{Cvoid},Ptr{Cvoid},), device, stream)
fattn_stream_synchronize(device, stream) = ccall(symbol(17), Int32, (Ptr{Cvoid},Ptr{Cvoid},), device, stream)
fattn_desc_destroy(desc) = ccall(symbol(18), Cvoid, (Ptr{Cvoid},), desc)
fattn_desc_set_tensor(desc, role, dtype) = ccall(symbol(19), Int32, (Ptr{Cvoid},Role,Dtype,), desc, role, dtype)
fattn_desc_set_aligned(desc, aligned) = ccall(symbol(20), Int32, (Ptr{Cvoid},Cint,), desc, aligned)
fattn_desc_set_backward(desc, backward) = ccall(symbol(21), Int32, (Ptr{Cvoid},Cint,), desc, backward)
fattn_desc_set_deterministic(desc, deterministic) = ccall(symbol(22), Int32, (Ptr{Cvoid},Cint,), desc, deterministic)
fattn_desc_set_dropout(desc, p) = ccall(symbol(23), Int32, (Ptr{Cvoid},Float32,), desc, p)
fattn_desc_set_rotary_interleaved(desc, interleaved) = ccall(symbol(24), Int32, (Ptr{Cvoid},Cint,), desc, interleaved)
fattn_desc_set_portable(desc, portable) = ccall(symbol(25), Int32, (Ptr{Cvoid},Cint,), desc, portable)
fattn_desc_set_candidate(desc, candidate) = ccall(symbol(26), Int32, (Ptr{Cvoid},Int32,), desc, candidate)
fattn_attention_create(dtype, heads, kv_heads, head_dim, desc) = ccall(symbol(27), Int32, (Dtype,Int64,Int64,Int64,Ref{Ptr{Cvoid}},), dtype, heads, kv_heads, head_dim, desc)
fattn_attention_set_bounds(desc, max_sequences, max_query_length, max_key_length, max_tokens) = ccall(symbol(28), Int32, (Ptr{Cvoid},Int64,Int64,Int64,Int64,), desc, max_sequences, max_query_length, max_key_length, max_tokens)
fattn_attention_set_value_dim(desc, value_dim) = ccall(symbol(29), Int32, (Ptr{Cvoid},Int64,), desc, value_dim)
fattn_attention_set_scale(desc, scale) = ccall(symbol(30), Int32, (Ptr{Cvoid},Float32,), desc, scale)
fattn_attention_set_causal(desc, causal) = ccall(symbol(31), Int32, (Ptr{Cvoid},Cint,), desc, causal)
fattn_attention_set_top_left(desc, top_left) = ccall(symbol(32), Int32, (Ptr{Cvoid},Cint,), desc, top_left)
fattn_attention_set_window(desc, left, right) = ccall(symbol(33), Int32, (Ptr{Cvoid},Int64,Int64,), desc, left, right)
fattn_attention_set_chunk(desc, size) = ccall(symbol(34), Int32, (Ptr{Cvoid},Int64,), desc, size)
fattn_attention_set_softcap(desc, cap) = ccall(symbol(35), Int32, (Ptr{Cvoid},Float32,), desc, cap)
fattn_attention_set_splits(desc, splits) = ccall(symbol(36), Int32, (Ptr{Cvoid},Int32,), desc, splits)
fattn_attention_set_batch_invariant(desc, invariant) = ccall(symbol(37), Int32, (Ptr{Cvoid},Cint,), desc, invariant)
fattn_merge_create(dtype, value_dim, desc) = ccall(symbol(38), Int32, (Dtype,Int64,Ref{Ptr{Cvoid}},), dtype, value_dim, desc)
fattn_layer_norm_create(dtype, hidden_size, desc) = ccall(symbol(39), Int32, (Dtype,Int64,Ref{Ptr{Cvoid}},), dtype, hidden_size, desc)
fattn_rms_norm_create(dtype, hidden_size, desc) = ccall(symbol(40), Int32, (Dtype,Int64,Ref{Ptr{Cvoid}},), dtype, hidden_size, desc)
fattn_norm_set_epsilon(desc, epsilon) = ccall(symbol(41), Int32, (Ptr{Cvoid},Float32,), desc, epsilon)
fattn_norm_set_zero_centered(desc, zero_centered) = ccall(symbol(42), Int32, (Ptr{Cvoid},Cint,), desc, zero_centered)
fattn_rotary_create(dtype, head_dim, desc) = ccall(symbol(43), Int32, (Dtype,Int64,Ref{Ptr{Cvoid}},), dtype, head_dim, desc)
fattn_rotary_set_conjugate(desc, conjugate) = ccall(symbol(44), Int32, (Ptr{Cvoid},Cint,), desc, conjugate)
fattn_supported(device, desc) = ccall(symbol(45), Int32, (Ptr{Cvoid},Ptr{Cvoid},), device, desc)
fattn_plan_create(device, desc, plan) = ccall(symbol(46), Int32, (Ptr{Cvoid},Ptr{Cvoid},Ref{Ptr{Cvoid}},), device, desc, plan)
fattn_plan_destroy(plan) = ccall(symbol(47), Cvoid, (Ptr{Cvoid},), plan)
fattn_plan_describe(plan) = ccall(symbol(48), Cstring, (Ptr{Cvoid},), plan)
fattn_plan_workspace_size(plan) = ccall(symbol(49), Csize_t, (Ptr{Cvoid},), plan)
fattn_plan_backward_workspace_size(plan) = ccall(symbol(50), Csize_t, (Ptr{Cvoid},), plan)
fattn_execute(plan, tensors, tensor_count, workspace, workspace_size, stream) = ccall(symbol(51), Int32, (Ptr{Cvoid},Ptr{Tensor},Csize_t,Ptr{Cvoid},Csize_t,Ptr{Cvoid},), plan, tensors, tensor_count, workspace, workspace_size, stream)
fattn_execute_backward(plan, tensors, tensor_count, workspace, workspace_size, stream) = ccall(symbol(52), Int32, (Ptr{Cvoid},Ptr{Tensor},Csize_t,Ptr{Cvoid},Csize_t,Ptr{Cvoid},), plan, tensors, tensor_count, workspace, workspace_size, stream)

"""
    set!(desc::Descriptor, ::Val{:tensor}, role, type)

Sets tensor, as `fattn_desc_set_tensor` does. Declares an optional tensor, or changes the type of a required one.
"""
set!(desc::Descriptor, ::Val{:tensor}, role, type) = check(fattn_desc_set_tensor(desc, role_named(role), dtype(type)))

"""
    set!(desc::Descriptor, ::Val{:aligned}, aligned)

Sets aligned, as `fattn_desc_set_aligned` does. On by default: the promise that every tensor with a head or hidden axis has stride 1 on it, and an address and other strides that are multiples of 16 bytes. Execute refuses a broken promise. Off, or where a row's size is no multiple of 16 bytes, any layout works, more slowly.
"""
set!(desc::Descriptor, ::Val{:aligned}, aligned) = check(fattn_desc_set_aligned(desc, aligned))

"""
    set!(desc::Descriptor, ::Val{:backward}, backward)

Sets backward, as `fattn_desc_set_backward` does. Also plans fattn_execute_backward.
"""
set!(desc::Descriptor, ::Val{:backward}, backward) = check(fattn_desc_set_backward(desc, backward))

"""
    set!(desc::Descriptor, ::Val{:deterministic}, deterministic)

Sets deterministic, as `fattn_desc_set_deterministic` does. Makes dQ and the bias and sink gradients repeat bit for bit. All other results always do.
"""
set!(desc::Descriptor, ::Val{:deterministic}, deterministic) = check(fattn_desc_set_deterministic(desc, deterministic))

"""
    set!(desc::Descriptor, ::Val{:dropout}, p)

Sets dropout, as `fattn_desc_set_dropout` does. Drops each attention weight or norm input with probability 0 <= p < 1, and scales the rest by 1 / (1 - p).
"""
set!(desc::Descriptor, ::Val{:dropout}, p) = check(fattn_desc_set_dropout(desc, p))

"""
    set!(desc::Descriptor, ::Val{:rotary_interleaved}, interleaved)

Sets rotary interleaved, as `fattn_desc_set_rotary_interleaved` does. Rotary pairs channels (2i, 2i + 1) when on, and (i, i + R / 2) when off, the default.
"""
set!(desc::Descriptor, ::Val{:rotary_interleaved}, interleaved) = check(fattn_desc_set_rotary_interleaved(desc, interleaved))

"""
    set!(desc::Descriptor, ::Val{:portable}, portable)

Sets portable, as `fattn_desc_set_portable` does. Uses the schedule that AMD cards use even where the device has its own: mma.sync on Hopper.
"""
set!(desc::Descriptor, ::Val{:portable}, portable) = check(fattn_desc_set_portable(desc, portable))

"""
    set!(desc::Descriptor, ::Val{:candidate}, candidate)

Sets candidate, as `fattn_desc_set_candidate` does. Forces one of the planner's tile candidates, counted from 0; -1, the default, lets it choose. One past the last is FATTN_UNSUPPORTED.
"""
set!(desc::Descriptor, ::Val{:candidate}, candidate) = check(fattn_desc_set_candidate(desc, candidate))

"""
    attention(type, heads, kv_heads, head_dim; options...)

Describes attention, as `fattn_attention_create` does. `dtype` is f16 or bf16, or f32 on the CPU. Head sizes run from 1 to 256.
"""
attention(type, heads, kv_heads, head_dim; options...) = describe(handle -> fattn_attention_create(dtype(type), heads, kv_heads, head_dim, handle), options)

"""
    set!(desc::Descriptor, ::Val{:bounds}, max_sequences, max_query_length, max_key_length, max_tokens)

Sets bounds, as `fattn_attention_set_bounds` does. Required: the largest call that the plan must serve. `max_tokens` bounds the rows of packed tensors; 0 means `max_sequences` times the length. Bounds size the workspace and guide the choice of tiles.
"""
set!(desc::Descriptor, ::Val{:bounds}, max_sequences, max_query_length, max_key_length, max_tokens) = check(fattn_attention_set_bounds(desc, max_sequences, max_query_length, max_key_length, max_tokens))

"""
    set!(desc::Descriptor, ::Val{:value_dim}, value_dim)

Sets value dim, as `fattn_attention_set_value_dim` does. default: head_dim
"""
set!(desc::Descriptor, ::Val{:value_dim}, value_dim) = check(fattn_attention_set_value_dim(desc, value_dim))

"""
    set!(desc::Descriptor, ::Val{:scale}, scale)

Sets scale, as `fattn_attention_set_scale` does. default: head_dim^-0.5
"""
set!(desc::Descriptor, ::Val{:scale}, scale) = check(fattn_attention_set_scale(desc, scale))

"""
    set!(desc::Descriptor, ::Val{:causal}, causal)

Sets causal, as `fattn_attention_set_causal` does. Keeps keys j <= p. It overrides the window's right side.
"""
set!(desc::Descriptor, ::Val{:causal}, causal) = check(fattn_attention_set_causal(desc, causal))

"""
    set!(desc::Descriptor, ::Val{:top_left}, top_left)

Sets top left, as `fattn_attention_set_top_left` does. Puts query i at p = i, as PyTorch and JAX do, for causal, window, chunk and ALiBi.
"""
set!(desc::Descriptor, ::Val{:top_left}, top_left) = check(fattn_attention_set_top_left(desc, top_left))

"""
    set!(desc::Descriptor, ::Val{:window}, left, right)

Sets window, as `fattn_attention_set_window` does. Keeps p - left <= j <= p + right; -1 leaves a side open.
"""
set!(desc::Descriptor, ::Val{:window}, left, right) = check(fattn_attention_set_window(desc, left, right))

"""
    set!(desc::Descriptor, ::Val{:chunk}, size)

Sets chunk, as `fattn_attention_set_chunk` does. Keeps floor(j / size) == floor(p / size); 0 is off.
"""
set!(desc::Descriptor, ::Val{:chunk}, size) = check(fattn_attention_set_chunk(desc, size))

"""
    set!(desc::Descriptor, ::Val{:softcap}, cap)

Sets softcap, as `fattn_attention_set_softcap` does. score = cap * tanh(score / cap); 0 is off.
"""
set!(desc::Descriptor, ::Val{:softcap}, cap) = check(fattn_attention_set_softcap(desc, cap))

"""
    set!(desc::Descriptor, ::Val{:splits}, splits)

Sets splits, as `fattn_attention_set_splits` does. Splits the keys of each sequence into at most this many parts, up to 128. 0, the default, splits by the real lengths. A GPU splits only sequences with few queries: the plan's description says how few.
"""
set!(desc::Descriptor, ::Val{:splits}, splits) = check(fattn_attention_set_splits(desc, splits))

"""
    set!(desc::Descriptor, ::Val{:batch_invariant}, invariant)

Sets batch invariant, as `fattn_attention_set_batch_invariant` does. A sequence's output bits no longer depend on the rest of the batch or on the plan's bounds.
"""
set!(desc::Descriptor, ::Val{:batch_invariant}, invariant) = check(fattn_attention_set_batch_invariant(desc, invariant))

"""
    merge_parts(type, value_dim; options...)

Describes merge, as `fattn_merge_create` does. `dtype` is that of OUT_PARTS, and of OUT unless declared otherwise.
"""
merge_parts(type, value_dim; options...) = describe(handle -> fattn_merge_create(dtype(type), value_dim, handle), options)

"""
    layer_norm(type, hidden_size; options...)

Describes layer norm, as `fattn_layer_norm_create` does. `hidden_size` runs from 1 to 65536.
"""
layer_norm(type, hidden_size; options...) = describe(handle -> fattn_layer_norm_create(dtype(type), hidden_size, handle), options)

"""
    rms_norm(type, hidden_size; options...)

Describes rms norm, as `fattn_rms_norm_create` does.
"""
rms_norm(type, hidden_size; options...) = describe(handle -> fattn_rms_norm_create(dtype(type), hidden_size, handle), options)

"""
    set!(desc::Descriptor, ::Val{:epsilon}, epsilon)

Sets epsilon, as `fattn_norm_set_epsilon` does. default: 1e-5
"""
set!(desc::Descriptor, ::Val{:epsilon}, epsilon) = check(fattn_norm_set_epsilon(desc, epsilon))

"""
    set!(desc::Descriptor, ::Val{:zero_centered}, zero_centered)

Sets zero centered, as `fattn_norm_set_zero_centered` does. Multiplies by 1 + WEIGHT, as Gemma does.
"""
set!(desc::Descriptor, ::Val{:zero_centered}, zero_centered) = check(fattn_norm_set_zero_centered(desc, zero_centered))

"""
    rotary(type, head_dim; options...)

Describes rotary, as `fattn_rotary_create` does. `dtype` is f16, bf16 or f32. `head_dim` runs from 1 to 65536.
"""
rotary(type, head_dim; options...) = describe(handle -> fattn_rotary_create(dtype(type), head_dim, handle), options)

"""
    set!(desc::Descriptor, ::Val{:conjugate}, conjugate)

Sets conjugate, as `fattn_rotary_set_conjugate` does. Turns the other way.
"""
set!(desc::Descriptor, ::Val{:conjugate}, conjugate) = check(fattn_rotary_set_conjugate(desc, conjugate))
