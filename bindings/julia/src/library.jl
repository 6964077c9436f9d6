"Why a call failed: a `Status`, and a message that names the argument, its value and what would work."
struct FattnError <: Exception
    status::Enum{Int32}
    message::String
end

Base.showerror(io::IO, error::FattnError) = print(io, "FattnError: ", error.message)

mutable struct Library
    @atomic symbols::Vector{Ptr{Cvoid}}
end

const LIBRARY = Library([])

# Addresses found while another package precompiles do not outlive that process.
__init__() = @atomic LIBRARY.symbols = Ptr{Cvoid}[]

function load()
    try
        library = dlopen(isempty(get(ENV, "FATTN_LIBRARY", "")) ? SONAME : ENV["FATTN_LIBRARY"])
        found = ccall(dlsym(library, :fattn_abi_version), Int32, ())
        found == ABI_VERSION || error("it has ABI version $found, and this package needs $ABI_VERSION")
        @atomic LIBRARY.symbols = Ptr{Cvoid}[dlsym(library, name) for name in SYMBOL_NAMES]
    catch reason
        advice = "Set FATTN_LIBRARY to the path of $SONAME"
        throw(FattnError(UNSUPPORTED, "cannot use libfattn: $(sprint(showerror, reason)). $advice"))
    end
end

function symbol(index)
    symbols = @atomic LIBRARY.symbols
    (isempty(symbols) ? load() : symbols)[index]
end

# Nothing yields between a call and this, so the task is still on the thread that holds the message.
function check(code::Int32)
    code == 0 && return
    status = code in Int32.(instances(Status)) ? Status(code) : INTERNAL_ERROR
    throw(FattnError(status, unsafe_string(fattn_last_error())))
end

# Calls a function that returns an address through its last argument.
function created(call)
    address = Ref(C_NULL)
    check(call(address))
    address[]
end

# An object of the library, with a `handle`. Its finalizer frees it, unless `close` already has.
abstract type Resource end

Base.unsafe_convert(::Type{Ptr{Cvoid}}, resource::Resource) = resource.handle

function owning(destroy, resource::Resource)
    finalizer(resource) do resource
        destroy(resource.handle)
        resource.handle = C_NULL
    end
end

Base.close(resource::Resource) = finalize(resource)

"What is fixed over many calls. Each keyword of an operation is one of the methods of [`set!`](@ref)."
mutable struct Descriptor <: Resource
    handle::Ptr{Cvoid}
end

function describe(create, options)
    desc = owning(fattn_desc_destroy, Descriptor(created(create)))
    for (name, value) in options
        arguments = value isa Tuple ? value : (value,)
        applicable(set!, desc, Val(name), arguments...) || throw(ArgumentError("no option $name = $value; see ?Fattn.set!"))
        set!(desc, Val(name), arguments...)
    end
    desc
end

"""
    set!(desc::Descriptor, ::Val{:tensors}, types)

Declares optional tensors, or changes the type of required ones: `tensors = (lse = Float32, page_table = Int32)`.
"""
set!(desc::Descriptor, ::Val{:tensors}, types) = foreach(((role, type),) -> set!(desc, Val(:tensor), role, type), pairs(types))

"The version of the loaded library."
version() = VersionNumber(unsafe_string(fattn_version()))

"A JSON report of the runtimes, compilers, devices and cache folder found, and of what is missing."
function system_info()
    json = Ref{Cstring}()
    check(fattn_system_info(json))
    unsafe_string(json[])
end

"Searches `folder` for hipRTC and NVRTC before the loader's path."
add_compiler_folder(folder::AbstractString) = check(fattn_add_compiler_folder(folder))
