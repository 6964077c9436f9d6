using Fattn

q = zeros(Float16, 64, 1, 4, 1)  # head size, heads, sequence, batch
v = q .+ reshape(Float16.(0:3), 1, 1, 4)  # q is 0, so a query averages the values that it sees
out = similar(q)
plan = Plan(attention(Float16, 1, 1, 64; bounds = (1, 4, 4, 0), causal = true))
run!(plan; q, k = v, v, out)
println(out[end])  # 1.5
