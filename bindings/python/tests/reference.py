"""Plain attention in float64. These tests check that arguments arrive; the C++ ones check accuracy."""

import itertools

import torch


def randn(*shape, dtype=torch.bfloat16, grad=False):
    return torch.randn(shape).to(dtype).requires_grad_(grad)


def qkv(batch=2, queries=9, keys=21, heads=4, kv_heads=2, dim=64, **keywords):
    q = randn(batch, queries, heads, dim, **keywords)
    return q, *(randn(batch, keys, kv_heads, dim, **keywords) for _ in "kv")


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def starts(*lengths):
    return ints(0, *itertools.accumulate(lengths))


def attention(q, k, v, *, scale=None, causal=False, window=(-1, -1), top_left=False, chunk=0, **more):
    """Output and LSE. `kept` is a dropout mask, already scaled."""
    q, k, v = (x.double().transpose(1, 2) for x in (q, k, v))
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    key = torch.arange(k.shape[2])
    position = torch.arange(q.shape[2])[:, None] + (0 if top_left else k.shape[2] - q.shape[2])
    if cap := more.pop("softcap", 0):
        scores = cap * (scores / cap).tanh()
    scores = scores + more.pop("bias", 0)
    if "alibi_slopes" in more:
        scores = scores - more.pop("alibi_slopes")[..., None, None] * (position - key).abs()
    seen = more.pop("mask", True) & (key >= 0)
    left, right = window[0], 0 if causal else window[1]
    seen = seen & ((key >= position - left) | (left < 0)) & ((key <= position + right) | (right < 0))
    if chunk:
        seen = seen & (key // chunk == position // chunk)
    if "segment_ids_q" in more:
        seen = seen & (
            more.pop("segment_ids_q")[:, None, :, None] == more.pop("segment_ids_k")[:, None, None]
        )
    weights = scores.exp() * seen
    total = weights.sum(-1)
    if "sinks" in more:
        total = total + more.pop("sinks").exp()[:, None]
    weights = weights / total.clamp_min(1e-100)[..., None] * more.pop("kept", 1)
    assert not more
    return (weights @ v).transpose(1, 2), total.log()


def packed_attention(q, k, v, starts_q, starts_k, **options):
    pieces = [x.split(at.diff().tolist()) for x, at in ((q, starts_q), (k, starts_k), (v, starts_k))]
    results = [attention(*(x[None] for x in sequence), **options) for sequence in zip(*pieces, strict=True)]
    return torch.cat([out[0] for out, _ in results]), torch.cat([lse[0] for _, lse in results], -1)


def paged_attention(q, k_pool, v_pool, table, starts_q, lengths, **options):
    def gathered(pool):
        return torch.cat(
            [pool[row].flatten(0, 1)[:length] for row, length in zip(table, lengths, strict=True)]
        )

    return packed_attention(
        q, gathered(k_pool), gathered(v_pool), starts_q, starts(*lengths.tolist()), **options
    )


def rotate(x, cos, sin):
    """Pairs (i, i + dim / 2) of (..., seq, heads, dim) by the angles (..., seq, dim / 2)."""
    (a, b), cos, sin = x.double().chunk(2, -1), cos[..., None, :], sin[..., None, :]
    return torch.cat((a * cos - b * sin, a * sin + b * cos), -1)


def assert_close(found, expected, dtype=torch.bfloat16):
    """Within two of the type's steps at the size of the largest value."""
    if isinstance(found, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, dtype)
        return
    expected = expected.detach().double()
    tolerance = 2 * max(torch.finfo(dtype).eps, 1e-5) * float(expected.nan_to_num(0, 0, 0).abs().max())
    torch.testing.assert_close(found.detach().double(), expected, rtol=0, atol=tolerance)


def assert_same_gradients(found, expected, inputs):
    """Also compares the values. Both are a tensor, or a tuple of them."""
    found, expected = ((x,) if isinstance(x, torch.Tensor) else tuple(x) for x in (found, expected))
    assert_close(found, expected)
    incoming = [torch.randn(x.shape).to(x.dtype) for x in found]
    assert_close(
        torch.autograd.grad(found, inputs, incoming), torch.autograd.grad(expected, inputs, incoming)
    )
