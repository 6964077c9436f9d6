# Every operation against values worked out by hand, on the device that FATTN_TEST_DEVICE names, else the CPU.

using Fattn, Test
using Fattn: BFloat16

device() = Device(get(ENV, "FATTN_TEST_DEVICE", "cpu"))
causal(; options...) = attention(BFloat16, 1, 1, 64; bounds = (1, 4, 4, 0), causal = true, options...)

rows(values...) = BFloat16[values[row] for _ in 1:64, _ in 1:1, row in eachindex(values), _ in 1:1]
halves(first, second) = BFloat16[channel <= 32 ? first : second for channel in 1:64]
unwritten(size...) = fill(BFloat16(NaN), size)
matches(actual, expected) = all(isapprox(Float32(a), Float32(e); rtol = 1 / 128) for (a, e) in zip(actual, expected))

@testset "Fattn" begin
    @testset "attention and its gradients" begin
        plan = Plan(causal(tensors = (lse = Float32,), backward = true), device())
        q, v, out, lse = rows(0, 0, 0, 0), rows(0, 1, 2, 3), unwritten(64, 1, 4, 1), zeros(Float32, 4, 1, 1)
        run!(plan; q, k = q, v, out, lse)
        @test matches(out, rows(0, 0.5, 1, 1.5))
        @test vec(lse) ≈ log.(1:4)

        gradients = unwritten(64, 1, 3, 4, 1)
        dq, dk, dv = (view(gradients, :, :, part, :, :) for part in 1:3)
        run!(plan; backward = true, q, k = q, v, out, lse, dout = rows(12, 12, 12, 12), dq, dk, dv)
        @test matches(dv, rows(25, 13, 7, 3))
        @test matches(dq, q) && matches(dk, q)
    end

    @testset "decode appends to a paged cache" begin
        tensors = (page_table = Int32, seqused_k = Int32, k_new = BFloat16, v_new = BFloat16)
        plan = Plan(attention(BFloat16, 1, 1, 64; bounds = (1, 1, 4, 0), tensors), device())
        k, v = reshape(rows(0, 0, 0, 0), 64, 1, 2, 2), reshape(rows(99, 99, 1, 2), 64, 1, 2, 2)
        out = unwritten(64, 1, 1, 1)
        run!(plan; q = rows(0), k_new = rows(5), v_new = rows(6), k, v, out, page_table = Int32[1; 0;;], seqused_k = Int32[2])
        @test matches(out, rows(3))
        @test matches(k, rows(5, 0, 0, 0)) && matches(v, rows(6, 99, 1, 2))
    end

    @testset "merge weighs parts by their LSE" begin
        out = unwritten(64, 1, 1)
        out_parts, lse_parts = reshape(rows(4, 8), 64, 1, 1, 2), Float32[0;;; log(3)]
        run!(Plan(merge_parts(BFloat16, 64), device()); out_parts, lse_parts, out)
        @test matches(out, rows(7))
    end

    @testset "norms" begin
        for (norm, expected) in (layer_norm => halves(-5, 5), rms_norm => halves(1, 7))
            out = unwritten(64, 1)
            run!(Plan(norm(BFloat16, 64; epsilon = 1e-6), device()); x = reshape(halves(2, 14), 64, 1), weight = halves(5, 5), out)
            @test matches(out, expected)
        end
    end

    @testset "rotary turns in place" begin
        x = reshape(halves(1, 2), 64, 1, 1, 1)
        rotary_cos, rotary_sin = fill(BFloat16(0), 32, 1), fill(BFloat16(1), 32, 1)
        run!(Plan(rotary(BFloat16, 64), device()); x, out = x, rotary_cos, rotary_sin)
        @test matches(x, halves(-2, 1))
    end

    @testset "device pointers on a stream" begin
        opened = device()
        plan, stream = Plan(causal(), opened), Stream(opened)
        zero, v, out = (Buffer(opened, array) for array in (rows(0), rows(0, 2, 4, 6), unwritten(256)))
        workspace = Buffer(opened, workspace_size(plan))
        close(opened)
        GC.gc()

        tensor(role, buffer, strides...) = Tensor(role, BFloat16, pointer(buffer), (64, 1, 4, 1), strides...)
        GC.@preserve zero v out workspace begin
            tensors = [tensor(:q, zero, (1, 0, 0, 0)), tensor(:k, v), tensor(:v, v), tensor(:out, out)]
            execute!(plan, tensors, workspace, sizeof(workspace), stream)
            synchronize(stream)
        end
        @test matches(copyto!(unwritten(256), out; stream), rows(0, 1, 2, 3))
        @test_throws "only 512" copyto!(unwritten(257), out)
    end

    @testset "mistakes are exceptions" begin
        plan = Plan(causal(), device())
        @test_throws "1000" attention(BFloat16, 1, 1, 1000)
        @test_throws "no option casual" causal(casual = true)
        @test_throws "no tensor is called query" run!(plan; query = rows(0))
        @test_throws "no element type Float64" run!(plan; q = zeros(64))
        @test_throws "not host memory" run!(plan; q = 1:64)
        @test_throws FattnError run!(plan; q = rows(0))
        close(plan)
        @test_throws FattnError execute!(plan, Tensor[], C_NULL, 0)
    end

    @testset "reports" begin
        @test Fattn.version() == pkgversion(Fattn)
        @test startswith(Fattn.system_info(), "{")
        @test !supported(attention(Float32, 1, 1, 64; bounds = (1, 1, 1, 0)), Device(target = "gfx942"))
        @test supported(causal(), device())
    end

    @testset "lint" begin
        @test isempty(detect_ambiguities(Fattn))
        @test isempty(detect_unbound_args(Fattn))
        @test isempty(Docs.undocumented_names(Fattn))
    end
end
