"""
    Plan(descriptor, device = Device())

Compiles, or loads from the disk cache, every kernel that a call within the bounds may need. Tasks may share a plan.
"""
mutable struct Plan <: Resource
    handle::Ptr{Cvoid}
    const device::Device
    const description::String
end

function Plan(desc::Descriptor, device::Device = Device())
    handle = created(plan -> fattn_plan_create(device, desc, plan))
    owning(fattn_plan_destroy, Plan(handle, share(device), unsafe_string(fattn_plan_describe(handle))))
end

Base.show(io::IO, plan::Plan) = print(io, plan.description)

"Whether `device` can run the descriptor; [`Plan`](@ref) would throw the reason. Compiles nothing."
function supported(desc::Descriptor, device::Device)
    code = fattn_supported(device, desc)
    code == Int32(UNSUPPORTED) || check(code)
    code == Int32(OK)
end

"The bytes of device memory that one call of [`execute!`](@ref) needs."
workspace_size(plan::Plan; backward = false) = Int((backward ? fattn_plan_backward_workspace_size : fattn_plan_workspace_size)(plan))

"""
    execute!(plan, tensors::Vector{Tensor}, workspace, workspace_size, stream = C_NULL; backward = false)

Queues the operation on `stream`, and does not wait. The tensors and the workspace are memory of the plan's device:
keep their owners alive until the work is done.
"""
function execute!(plan::Plan, tensors::Vector{Tensor}, workspace, workspace_size::Integer, stream = C_NULL; backward = false)
    execute = backward ? fattn_execute_backward : fattn_execute
    check(execute(plan, tensors, length(tensors), workspace, workspace_size, stream))
end

function is_written(role::Role, backward::Bool, appends::Bool)
    backward ? role in WRITTEN_BACKWARD : role in WRITTEN_FORWARD || (appends && role in WRITTEN_BY_APPEND)
end

owner(array::Array) = array
owner(view::AbstractArray) = parent(view) === view ? throw(ArgumentError("a $(typeof(view)) is not host memory")) : owner(parent(view))

"""
    run!(plan; backward = false, q, k, v, out, ...)

Runs the operation on arrays or strided views of them, each named by its role, and waits for it. The CPU works in
place. A GPU gets one copy of each parent array, so views of one array stay views of one array.
"""
run!(plan::Plan; backward = false, arrays...) = run_arrays!(plan, backward, Pair{Symbol,Any}[arrays...])

function run_arrays!(plan::Plan, backward::Bool, arrays::Vector{Pair{Symbol,Any}})
    staged, written, tensors = IdDict{Array,Buffer}(), Base.IdSet{Array}(), Tensor[]
    appends = any(((name, _),) -> name == :k_new, arrays)
    workspace = Buffer(plan.device, workspace_size(plan; backward))
    try
        GC.@preserve arrays begin
            for (name, array) in arrays
                role, whole = role_named(name), owner(array)
                address = UInt(pointer(array))
                if plan.device.name != "cpu" && role != RNG_STATE_HOST
                    buffer = get!(() -> Buffer(plan.device, whole), staged, whole)
                    address += UInt(pointer(buffer)) - UInt(pointer(whole))
                    is_written(role, backward, appends) && push!(written, whole)
                end
                push!(tensors, Tensor(name, eltype(array), address, size(array), strides(array)))
            end
            execute!(plan, tensors, workspace, sizeof(workspace); backward)
        end
        check(fattn_stream_synchronize(plan.device, C_NULL))
        foreach(whole -> copyto!(whole, staged[whole]), written)
    finally
        foreach(close, values(staged))
        close(workspace)
    end
end
