# Finalizers run in any order, so the device and its buffers and streams count their shares in it.
mutable struct OpenDevice
    const handle::Ptr{Cvoid}
    @atomic users::Int
end

function sharing(destroy, device::OpenDevice, resource::Resource)
    @atomic device.users += 1
    owning(resource) do handle
        destroy(device.handle, handle)
        (@atomic device.users -= 1) == 0 && fattn_device_close(device.handle)
    end
end

"""
    Device()
    Device(name)
    Device(; target)

The first GPU, else the CPU; or `"hip:N"`, `"cuda:N"` or `"cpu"`; or a compilation target such as `"gfx942"`, for
which planning needs no GPU and fills the disk cache. It has a `name` and a `target`.
"""
mutable struct Device <: Resource
    handle::Ptr{Cvoid}
    const open::OpenDevice
    const name::String
    const target::String
end

function opened(call)
    handle = created(call)
    name, target = unsafe_string(fattn_device_name(handle)), unsafe_string(fattn_device_target(handle))
    device = Device(handle, OpenDevice(handle, 0), name, target)
    sharing(Returns(nothing), device.open, device)
end

Device(name::AbstractString) = opened(handle -> fattn_device_open(name, handle))

function Device(; target = nothing)
    opened(handle -> isnothing(target) ? fattn_device_open(C_NULL, handle) : fattn_device_open_target(target, handle))
end

Base.show(io::IO, device::Device) = print(io, "Device(", repr(device.name), ")")

# Another share in `device`, which stays open if the caller closes theirs.
function share(device::Device)
    device.handle == C_NULL && throw(ArgumentError("$device is closed"))
    sharing(Returns(nothing), device.open, Device(device.handle, device.open, device.name, device.target))
end

"""
    Stream(device)

A queue of work. Wherever a stream is taken, a raw `hipStream_t` or `CUstream` will do; `C_NULL` is the default one.
"""
mutable struct Stream <: Resource
    handle::Ptr{Cvoid}
    const device::Device
end

function Stream(device::Device)
    stream = Stream(created(handle -> fattn_stream_create(device, handle)), share(device))
    sharing(fattn_stream_destroy, device.open, stream)
end

"Waits for the work queued so far on `stream`."
synchronize(stream::Stream) = check(fattn_stream_synchronize(stream.device, stream))

"""
    Buffer(device, size)
    Buffer(device, array)

Memory of a device: `size` bytes that may hold anything, or a copy of `array`. It has `pointer` and `sizeof`.
`copyto!` to or from an `Array` takes a `stream` keyword, and waits.
"""
mutable struct Buffer <: Resource
    handle::Ptr{Cvoid}
    const device::Device
    const size::Int
end

function Buffer(device::Device, size::Integer)
    size >= 0 || throw(ArgumentError("a buffer cannot have $size bytes"))
    sharing(fattn_free, device.open, Buffer(created(handle -> fattn_malloc(device, size, handle)), share(device), size))
end

Buffer(device::Device, array::Array) = copyto!(Buffer(device, sizeof(array)), array)

Base.pointer(buffer::Buffer) = buffer.handle
Base.sizeof(buffer::Buffer) = buffer.size

function copied_size(array::Array, buffer::Buffer)
    isbitstype(eltype(array)) || throw(ArgumentError("an array of $(eltype(array)) is not plain bytes"))
    sizeof(array) <= buffer.size || throw(ArgumentError("the array has $(sizeof(array)) bytes, but the buffer only $(buffer.size)"))
    sizeof(array)
end

function Base.copyto!(buffer::Buffer, array::Array; stream = C_NULL)
    check(fattn_copy_to_device(buffer.device, buffer, array, copied_size(array, buffer), stream))
    buffer
end

function Base.copyto!(array::Array, buffer::Buffer; stream = C_NULL)
    check(fattn_copy_to_host(buffer.device, array, buffer, copied_size(array, buffer), stream))
    array
end
