"""The flash_attn and flash_attn_interface packages."""

import inspect

import pytest
import reference
import torch
from reference import assert_close, assert_same_gradients, ints, qkv, randn, starts

import flash_attn
import flash_attn_interface as fa3
from flash_attn import bert_padding
from flash_attn import flash_attn_interface as fa2
from flash_attn.layers import rotary
from flash_attn.ops.triton import layer_norm


def test_six_forms_agree():
    packed, at = randn(2, 9, 3, 2, 64, grad=True), starts(9, 9)
    (q, k, v), flat = packed.unbind(2), packed.flatten(0, 1)
    slopes = torch.rand(2)
    tail = (0, 0.2, True, torch.tensor([4, 4]), 3.0, slopes)
    for found in (
        flash_attn.flash_attn_func(q, k, v, *tail),
        flash_attn.flash_attn_kvpacked_func(q, packed[:, :, 1:], *tail),
        flash_attn.flash_attn_qkvpacked_func(packed, *tail),
        flash_attn.flash_attn_varlen_func(*flat.unbind(1), at, at, torch.tensor(9), 9, *tail),
        flash_attn.flash_attn_varlen_kvpacked_func(flat[:, 0], flat[:, 1:], at, at, 9, 9, *tail),
        flash_attn.flash_attn_varlen_qkvpacked_func(flat, at, 9, *tail),
    ):
        options = {"scale": 0.2, "causal": True, "window": (4, 4), "softcap": 3.0, "alibi_slopes": slopes}
        assert_same_gradients(found.view(q.shape), reference.attention(q, k, v, **options)[0], [packed])


def test_packed_dropout_draws():
    packed, at = randn(14, 3, 2, 64), starts(5, 9)
    out, _, draws = flash_attn.flash_attn_varlen_qkvpacked_func(packed, at, 9, 0.25, return_attn_probs=True)
    assert (draws.shape, draws.dtype) == ((2, 14, 9), torch.uint8)
    kept = draws[:, 5:] <= int(255 * 0.75)
    assert_close(out[None, 5:], reference.attention(*packed[None, 5:].unbind(2), kept=kept / 0.75)[0])


def test_paged_varlen():
    q, k, v = randn(5, 4, 64), randn(4, 16, 2, 64), randn(4, 16, 2, 64)
    at, table = starts(4, 1), ints([3, 0], [1, 2])
    found = flash_attn.flash_attn_varlen_func(
        q, k, v, at, starts(20, 7), 4, 20, causal=True, block_table=table
    )
    assert_close(found, reference.paged_attention(q, k, v, table, at, ints(20, 7), causal=True)[0])


@pytest.mark.parametrize("module", [fa2, fa3])
def test_kvcache(module):
    (q, k, v), (_, *cache) = qkv(queries=2, keys=2), qkv(batch=3)
    rows = {"cache_batch_idx": ints(2, 0), "cache_leftpad": ints(3, 3)}
    found = module.flash_attn_with_kvcache(q, *cache, k, v, cache_seqlens=10, causal=True, **rows)
    assert torch.equal(cache[1][[2, 0], 10:12], v)
    assert_close(found, reference.attention(q, *(x[[2, 0], 3:12] for x in cache), causal=True)[0])


@pytest.mark.parametrize("packing", [False, True])
def test_private_passes_compile(packing):
    inputs, dout = qkv(batch=1, grad=True), randn(1, 9, 4, 64)
    expected = reference.attention(*inputs, causal=True)[0]
    bounds = (starts(9), starts(21), 9, 21) if packing else ()
    forward = fa2._wrapped_flash_attn_varlen_forward if packing else fa2._wrapped_flash_attn_forward
    backward = fa2._wrapped_flash_attn_varlen_backward if packing else fa2._wrapped_flash_attn_backward

    def both(dout, *inputs):
        scores = (*bounds, 0.0, 0.125, True, -1, -1, 0.0, None)
        out, lse, _, state = forward(*inputs, *scores, False)
        gradients = [torch.empty_like(x) for x in inputs]
        backward(dout, *inputs, out, lse, *gradients, *scores, False, state)
        return out, *gradients

    given = [x.detach()[0] if packing else x.detach() for x in (dout, *inputs)]
    found = torch.compile(both, backend="aot_eager", fullgraph=True)(*given)
    assert_close(
        [x[None] if packing else x for x in found], (expected, *torch.autograd.grad(expected, inputs, dout))
    )


def test_flash_attention_3():
    q, k, v = inputs = qkv(queries=21, grad=True)
    found = fa3.flash_attn_qkvpacked_func(torch.cat(inputs, 2), 0.2, True, attention_chunk=8, num_heads_q=4)
    assert_same_gradients(found, reference.attention(*inputs, scale=0.2, causal=True, chunk=8)[0], inputs)
    at = starts(21, 21)
    found = fa3.flash_attn_varlen_func(*(x.flatten(0, 1) for x in inputs), at, at, 21, 21, None, ints(8, 8))
    assert_close(found.view(q.shape), reference.attention(q, k[:, :8], v[:, :8])[0])
    parts = [fa3.flash_attn_func(q, k[:, i::2], v[:, i::2], return_attn_probs=True) for i in range(2)]
    outs, lses = map(torch.stack, zip(*parts, strict=True))
    out, lse = fa3.flash_attn_combine(outs.float(), lses.mT, out_dtype=q.dtype)
    assert_close((out, lse.mT), reference.attention(*inputs))
    with pytest.raises(NotImplementedError, match="qv"):
        fa3.flash_attn_func(q, k, v, qv=q)


def test_signatures_name_what_transformers_looks_for():
    named = inspect.signature(flash_attn.flash_attn_varlen_func).parameters.keys()
    assert named >= {"dropout_p", "window_size", "deterministic", "softcap", "block_table", "max_seqlen_q"}


def test_padding_round_trip():
    hidden, mask = randn(2, 4, 3, grad=True), ints([1, 1, 0, 0], [0, 1, 1, 1])
    rows, indices, at, longest, used = bert_padding.unpad_input(hidden, mask, ints([0, 0, 1, 0], [0] * 4))
    assert (at.tolist(), longest, used.tolist(), at.dtype) == ([0, 3, 6], 3, [2, 3], torch.int32)
    live = ints([1, 1, 1, 0], [0, 1, 1, 1])[..., None]
    assert_same_gradients(bert_padding.pad_input(rows, indices, 2, 4), hidden * live, [hidden])
    _, indices, at, longest = bert_padding.unpad_input_for_concatenated_sequences(
        hidden, ints([2, 1, 0, 0], [4, 0, 0, 0])
    )
    assert (indices.tolist(), at.tolist(), longest) == ([0, 1, 2, 4, 5, 6, 7], [0, 2, 3, 7], 4)


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding(interleaved):
    packed = randn(2, 5, 3, 2, 64, grad=True)
    angles = torch.outer(torch.arange(3.0, 8), 10000 ** -(torch.arange(16) / 16))
    q, k, v = packed.double().unbind(2)
    q, k = (rotary.apply_rotary_emb_torch(x, angles.cos(), angles.sin(), interleaved) for x in (q, k))
    module = rotary.RotaryEmbedding(32, interleaved=interleaved)
    assert_same_gradients(module(packed.clone(), seqlen_offset=3), torch.stack((q, k, v), 2), [packed])
    with torch.no_grad():
        found = module(packed[:, :, 0].clone(), packed[:, :, 1:].clone(), ints(3, 3))
        assert_close(found, (q, torch.stack((k, v), 2)))
        assert_close(module(packed.flatten(2, 3).clone(), None, 3, None, 2), torch.cat((q, k, v), 2))


def test_norm_wrappers():
    x, residual, linear = randn(3, 64, grad=True), randn(3, 64), randn(8, 64)
    norm = layer_norm.RMSNorm(64, dtype=x.dtype)
    expected = layer_norm.rms_norm_ref(x, norm.weight, None, residual, eps=1e-5, prenorm=True, upcast=True)
    assert_same_gradients(norm(x, residual, prenorm=True), expected, [x, norm.weight])
    expected = torch.nn.functional.layer_norm(x.double(), (64,)) @ linear.double().T
    assert_same_gradients(layer_norm.layer_norm_linear_fn(x, norm.weight, None, linear, None), expected, [x])
