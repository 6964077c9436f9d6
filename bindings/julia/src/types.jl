"A bfloat16 that converts to and from `Float32`, rounding to nearest even. It has no arithmetic."
struct BFloat16
    bits::UInt16

    function BFloat16(value::Real)
        word = reinterpret(UInt32, Float32(value))
        new(isnan(value) ? 0x7fc0 : (word + 0x7fff + (word >> 16) & 0x1) >> 16)
    end
end

Base.convert(::Type{BFloat16}, value::Real) = BFloat16(value)
Base.Float32(value::BFloat16) = reinterpret(Float32, UInt32(value.bits) << 16)

"""
    dtype(T)

The library's name for an element type. Add a method for a type of another package:
`Fattn.dtype(::Type{BFloat16s.BFloat16}) = Fattn.BF16`.
"""
dtype(T::Type) = throw(ArgumentError("libfattn has no element type $T; see ?Fattn.dtype"))
dtype(named::Dtype) = named

for name in (:F8_E4M3FN, :F8_E4M3FNUZ, :F8_E5M2)
    type = Symbol(replace(string(name), "F8_" => "Float8"))
    @eval begin
        @doc "The bits of an 8-bit float in a KV cache." primitive type $type 8 end
        dtype(::Type{$type}) = $name
    end
end

for (type, name) in (Float16 => F16, BFloat16 => BF16, Float32 => F32, Int32 => I32, Int64 => I64, Bool => BOOL)
    @eval dtype(::Type{$type}) = $name
end

const ROLES = Dict(Symbol(lowercase(string(role))) => role for role in instances(Role))

role_named(role::Role) = role
role_named(name::Symbol) = get(() -> throw(ArgumentError("no tensor is called $name; see ?Fattn.Role")), ROLES, name)

"""
    Tensor(role, type, pointer, size, strides = Base.size_to_strides(1, size...))

Names memory of a device for [`execute!`](@ref), and owns nothing. `role` is a symbol such as `:q`. The size and
the strides are column-major, as `size` and `strides` give them.
"""
function Tensor(role::Union{Symbol,Role}, type, pointer, size::Dims{N}, strides::Dims{N} = Base.size_to_strides(1, size...)) where {N}
    N <= MAX_RANK || throw(ArgumentError("$role has $N axes, but a tensor has at most $MAX_RANK"))
    reversed(values) = ntuple(axis -> axis <= N ? values[N+1-axis] : 0, Val(MAX_RANK))
    Tensor(Ptr{Cvoid}(UInt(pointer)), Int32(role_named(role)), Int32(dtype(type)), N, reversed(size), reversed(strides))
end
