# The host time of `execute!` on an empty batch.
using Fattn

function nanoseconds(calls::Int)
    plan = Plan(attention(Float16, 1, 1, 64; bounds = (1, 4, 4, 0)), Device("cpu"))
    tensors = [Tensor(role, Float16, C_NULL, (64, 1, 4, 0)) for role in (:q, :k, :v, :out)]
    workspace = Buffer(plan.device, workspace_size(plan))
    seconds = GC.@preserve workspace @elapsed for _ in 1:calls
        execute!(plan, tensors, pointer(workspace), sizeof(workspace))
    end
    round(Int, 1e9 * seconds / calls)
end

nanoseconds(1)
println("empty batch from Julia: $(nanoseconds(200_000)) ns")
