"""
FlashAttention for AMD GPUs: bindings to libfattn.

Describe an operation such as [`attention`](@ref), make a [`Plan`](@ref), and [`run!`](@ref) it on arrays, or
[`execute!`](@ref) it on device pointers. `fattn.h` states what each tensor must be. Julia is column-major, so
every shape there is reversed here: queries are (head size, heads, sequence, batch). Offsets and page ids count from 0.

The library is loaded at the first use, from `FATTN_LIBRARY` if that is set, else from the loader's path.
"""
module Fattn

using Libdl: dlopen, dlsym

export Device, Plan, Buffer, Stream, Tensor, FattnError, attention, merge_parts, layer_norm, rms_norm, rotary
export run!, execute!, supported, synchronize, workspace_size

include("library.jl")
include("abi.jl")
include("types.jl")
include("device.jl")
include("plan.jl")

end
