"""Autograd, torch.compile, autocast, checkpointing, graph capture and the SDPA look-alike."""

import subprocess
import sys

import pytest
import reference
import torch
from reference import assert_close, assert_same_gradients, ints, qkv, randn, starts
from torch.utils.checkpoint import checkpoint

import fattn
from fattn.torch import scaled_dot_product_attention

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


def test_gradients_of_output_and_lse():
    inputs = qkv(grad=True)
    learned = {"bias": randn(4, 1, 21, grad=True), "sinks": randn(4, dtype=torch.float32, grad=True)}
    found = fattn.attention(*inputs, causal=True, return_lse=True, **learned)
    assert_same_gradients(
        found, reference.attention(*inputs, causal=True, **learned), [*inputs, *learned.values()]
    )


def test_packed_gradients():
    packed, at = randn(30, 3, 2, 64, grad=True), starts(7, 0, 23)
    found = fattn.attention(*packed.unbind(1), cu_seqlens_q=at, cu_seqlens_k=at, deterministic=True)
    assert_same_gradients(found, reference.packed_attention(*packed.unbind(1), at, at)[0], [packed])


def test_gradient_of_a_sum():
    inputs = qkv(grad=True)
    found = torch.autograd.grad(fattn.attention(*inputs).sum(), inputs)
    assert_close(found, torch.autograd.grad(reference.attention(*inputs)[0].sum(), inputs))


def test_explicit_backward():
    inputs, dout = qkv(grad=True), randn(2, 9, 4, 64)
    with torch.no_grad():
        found = fattn.attention_backward(dout, *inputs, *fattn.attention(*inputs, return_lse=True))
    assert_close(found[:3], torch.autograd.grad(reference.attention(*inputs)[0], inputs, dout))


def test_merged_parts_differentiate():
    q, k, v = inputs = qkv(grad=True)
    cuts = (slice(8), slice(0), slice(8, 21))
    parts = [fattn.attention(q, k[:, keys], v[:, keys], return_lse=True) for keys in cuts]
    merged = fattn.merge(*map(torch.stack, zip(*parts, strict=True)))
    assert_same_gradients(merged, reference.attention(*inputs), inputs)


def test_dropout_follows_the_seed_and_survives_checkpointing():
    inputs, kept = qkv(grad=True), torch.zeros(2, 4, 9, 21, dtype=torch.bool)
    torch.manual_seed(1)
    first = fattn.attention(*inputs, dropout=0.25, dropout_mask=kept)
    assert 0.7 < kept.float().mean() < 0.8
    assert not torch.equal(first, fattn.attention(*inputs, dropout=0.25))
    torch.manual_seed(1)
    again = checkpoint(lambda *x: fattn.attention(*x, dropout=0.25), *inputs, use_reentrant=False)
    for found in (first, again):
        assert_same_gradients(found, reference.attention(*inputs, kept=kept / 0.75)[0], inputs)


def test_autocast():
    inputs = qkv(dtype=torch.float32, grad=True)
    with torch.autocast(inputs[0].device.type, torch.bfloat16):
        found = fattn.attention(*inputs)
    assert found.dtype == torch.bfloat16
    assert_same_gradients(found, reference.attention(*inputs)[0], inputs)


def test_what_has_no_gradient_is_refused():
    q, k, v = qkv(grad=True)
    with pytest.raises(ValueError, match="out cannot be given"):
        fattn.attention(q, k, v, out=torch.empty_like(q))
    paged = fattn.attention_with_kvcache(q, k, v, ints(5, 21), page_table=ints([1], [0]))
    with pytest.raises((NotImplementedError, ValueError), match=r"(?i)page"):
        paged.sum().backward()
    (dq,) = torch.autograd.grad(fattn.attention(q, k, v).square().sum(), q, create_graph=True)
    with pytest.raises(RuntimeError, match="twice"):
        dq.sum().backward()


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compile_serves_every_length_with_one_graph(backend):
    def layer(packed, at, longest):
        bounds = {"max_seqlen_q": longest, "max_seqlen_k": longest}
        return fattn.attention(*packed.unbind(1), cu_seqlens_q=at, cu_seqlens_k=at, scale=0.1, **bounds)

    torch.compiler.reset()
    compiled = torch.compile(layer, backend=backend, fullgraph=True, dynamic=True)
    for lengths, stance in (((7, 1, 22), "default"), ((20, 5, 9, 6), "fail_on_recompile")):
        packed, at = randn(sum(lengths), 3, 2, 64, grad=True), starts(*lengths)
        with torch.compiler.set_stance(stance):
            found = compiled(packed, at, max(lengths))
        assert_same_gradients(
            found, reference.packed_attention(*packed.unbind(1), at, at, scale=0.1)[0], [packed]
        )


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled_append_writes_the_cache(backend):
    def step(q, k, v, k_cache, v_cache, lengths):
        return fattn.attention_with_kvcache(q, k_cache, v_cache, lengths, k_new=k, v_new=v, causal=True)

    new, (_, *cache) = qkv(queries=1, keys=1), qkv()
    found = torch.compile(step, backend=backend, fullgraph=True)(*new, *cache, ints(20, 20))
    assert torch.equal(cache[1][:, 20:], new[2])
    assert_close(found, reference.attention(new[0], *cache)[0])


@pytest.mark.slow
def test_first_call_may_be_a_compiled_one():
    program = """if True:
        import fattn, torch
        q = torch.ones(1, 4, 2, 8)
        compiled = torch.compile(fattn.attention, backend="aot_eager", fullgraph=True)
        assert compiled(q, q, q, causal=True).equal(q)
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_custom_op():
    arguments = (list(qkv(grad=True)), "q k v", None, "causal deterministic", [], [1, 1])
    assert set(torch.library.opcheck(torch.ops.fattn.attention, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("q", "kv", "options"),
    [
        ((2, 4, 9), (2, 2, 21), lambda: {"is_causal": True, "enable_gqa": True, "scale": 0.2}),
        ((2, 4, 9), (1, 1, 21), lambda: {"attn_mask": torch.rand(9, 21) < 0.8}),
        ((3, 2, 4, 9), (2, 4, 21), lambda: {"attn_mask": randn(3, 1, 1, 9, 21, dtype=torch.float32)}),
        ((4, 9), (4, 21), dict),
        ((9,), (21,), dict),
    ],
)
def test_sdpa(q, kv, options):
    inputs, options = [randn(*shape, 64, grad=True) for shape in (q, kv, kv)], options()
    expected = torch.nn.functional.scaled_dot_product_attention(*(x.float() for x in inputs), **options)
    assert_same_gradients(scaled_dot_product_attention(*inputs, **options), expected, inputs)


def test_compiled_sdpa():
    inputs = [randn(2, 4, 9, 64, grad=True) for _ in "qkv"]
    found = torch.compile(scaled_dot_product_attention, backend="aot_eager", fullgraph=True)(*inputs)
    assert_same_gradients(found, scaled_dot_product_attention(*inputs), inputs)


@needs_gpu
def test_graph_replays_with_other_lengths():
    (q, k, v), lengths = qkv(queries=1, keys=2048), ints(1, 1)
    fattn.attention_with_kvcache(q, k, v, lengths)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = fattn.attention_with_kvcache(q, k, v, lengths)
    lengths.fill_(1500)
    graph.replay()
    assert_close(out, reference.attention(q, k[:, :1500], v[:, :1500])[0])


@needs_gpu
def test_graphed_training_step_draws_new_dropout():
    inputs = qkv(grad=True)
    graphed = torch.cuda.make_graphed_callables(lambda *x: fattn.attention(*x, dropout=0.5), inputs)
    first, second = (torch.autograd.grad(graphed(*inputs).sum(), inputs)[2].clone() for _ in range(2))
    assert first.isfinite().all()
    assert not torch.equal(first, second)


@needs_gpu
def test_mixed_devices_are_refused():
    q, k, v = qkv()
    with pytest.raises(ValueError, match="k is on cpu but q is on"):
        fattn.attention(q, k.cpu(), v)
