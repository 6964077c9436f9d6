"""The calls that inference engines make, with their arguments and layouts.

Read from text-embeddings-inference 0d124dc with its pull request 860, exllamav2 0.3.2 and vLLM 0.30.0.
"""

import importlib
import inspect

import pytest
import reference
import torch
from reference import assert_close, ints, randn, starts

import flash_attn
from fattn.vllm import unified_attention
from flash_attn.ops.triton.layer_norm import layer_norm_fn, rms_norm_fn


@pytest.mark.parametrize("causal", [False, True])
def test_tei_attention(causal):
    at = starts(5, 70, 1)
    q, k, v = randn(76, 3 * 12 * 64).view(-1, 3 * 12, 64).split(12, dim=1)
    found = flash_attn.flash_attn_varlen_func(q, k, v, at, at, 70, 70, causal=causal, softmax_scale=0.125)
    assert_close(found, reference.packed_attention(q, k, v, at, at, causal=causal)[0])


def test_tei_norms():
    x, residual, weight, bias = randn(7, 768), randn(7, 768), randn(768), randn(768)

    def normed(values):
        return torch.nn.functional.layer_norm(values, (768,), weight.double(), bias.double(), 1e-12)

    total = x.double() + residual
    assert_close(
        layer_norm_fn(x, weight, bias, residual=residual, eps=1e-12, prenorm=True), (normed(total), total)
    )
    assert_close(layer_norm_fn(x, weight, bias, eps=1e-12), normed(x.double()))
    expected = torch.nn.functional.rms_norm(x.double(), (768,), weight.double(), 1e-6)
    assert_close(rms_norm_fn(x, weight, bias=None, eps=1e-6), expected)


def test_exllamav2_version_check():
    assert [int(part) for part in flash_attn.__version__.split(".") if part.isdigit()] >= [2, 5, 7]
    assert inspect.signature(flash_attn.flash_attn_func).parameters.keys() >= {"window_size", "softcap"}
    importlib.import_module("flash_attn_2_cuda")


@pytest.mark.parametrize("length", [1, 5])
def test_exllamav2_paged_step(length):
    q, k, v = reference.qkv(queries=length, keys=length, heads=8, dim=128, dtype=torch.float16)
    k_cache, v_cache = (randn(1, 4 * 256, 2, 128, dtype=q.dtype).view(-1, 256, 2, 128) for _ in "kv")
    table, lengths = ints([3, 1], [0, 2]), ints(254, 17)
    found = flash_attn.flash_attn_with_kvcache(
        q=q,
        k=k,
        v=v,
        k_cache=k_cache,
        v_cache=v_cache,
        cache_seqlens=lengths,
        block_table=table,
        causal=True,
        softmax_scale=128**-0.5,
    )
    assert torch.equal(v_cache[table[0]].flatten(0, 1)[254 : 254 + length], v[0])
    at = starts(length, length)
    expected, _ = reference.paged_attention(
        q.flatten(0, 1), k_cache, v_cache, table, at, lengths + length, causal=True
    )
    assert_close(found.view(2, length, 8 * 128), expected.view(2, length, -1), q.dtype)


def test_vllm_vision_encoder():
    assert importlib.util.find_spec("flash_attn.flash_attn_triton_amd")
    apply_rotary = importlib.import_module("flash_attn.ops.triton.rotary").apply_rotary
    packed, angles, at = randn(1, 80, 3, 2, 72), torch.rand(80, 36), starts(16, 64)
    cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
    both = packed[0, :, :2].transpose(0, 1)
    turned = apply_rotary(both, cos, sin, interleaved=False)
    assert_close(turned, reference.rotate(both, cos, sin))
    (q, k), v = turned, packed[0, :, 2]
    found = flash_attn.flash_attn_varlen_func(
        q,
        k,
        v,
        cu_seqlens_q=at,
        cu_seqlens_k=at,
        max_seqlen_q=64,
        max_seqlen_k=64,
        dropout_p=0.0,
        causal=False,
        softmax_scale=None,
    )
    assert_close(found, reference.packed_attention(q, k, v, at, at)[0])


@pytest.mark.parametrize("cache_type", [torch.bfloat16, torch.float8_e4m3fnuz])
def test_vllm_decoder(cache_type):
    q, sinks = randn(23, 8, 64), randn(8)
    k_pool, v_pool = randn(8, 2, 16, 2 * 64).to(cache_type).transpose(1, 2).split(64, dim=-1)
    # The last request is padding for a captured graph.
    at, lengths, table = (
        starts(19, 1, 3, 0),
        ints(19, 40, 5, 0),
        ints([6, 2, 0], [1, 7, 3], [5, 0, 0], [0, 0, 0]),
    )
    scale = torch.tensor(1.0 if cache_type == torch.bfloat16 else 0.5)
    output = torch.zeros(32, 8, 64, dtype=q.dtype)
    unified_attention(
        q=q,
        k=k_pool,
        v=v_pool,
        out=output[:23],
        cu_seqlens_q=at,
        max_seqlen_q=19,
        seqused_k=lengths,
        max_seqlen_k=40,
        softmax_scale=0.125,
        causal=True,
        alibi_slopes=None,
        window_size=(15, 0),
        block_table=table,
        softcap=0,
        q_descale=None,
        k_descale=scale,
        v_descale=scale,
        sinks=sinks,
        output_scale=None,
    )
    real = (pool.float() * scale for pool in (k_pool, v_pool))
    expected, _ = reference.paged_attention(
        q, *real, table, at, lengths, window=(15, 0), sinks=sinks.double()
    )
    assert_close(output[:23], expected)
    assert not output[23:].any()
