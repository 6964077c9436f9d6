"""The public attention calls."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _passes
from ._arrays import arrays_for, is_torch, result_dtype
from ._options import Array, AttentionOptions, split_options
from ._passes import Gradients

if TYPE_CHECKING:
    from typing_extensions import Unpack


def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    out: Array = None,
    out_dtype: object = None,
    return_lse: bool = False,
    **options: Unpack[AttentionOptions],
) -> Any:
    """softmax(scale * q k^T) v, on the device and current stream of the arrays, with no copy.

    q is (batch, seq, heads, dim), or (tokens, heads, dim) with `cu_seqlens_q`; k and v likewise with
    `cu_seqlens_k`, and their head count may be any divisor of q's. Any strides work. On torch tensors the
    result and the LSE are differentiable in q, k, v, `bias` and `sinks`.

    Options (see `AttentionOptions` for the whole list):
        causal: a query sees the keys up to its own position. The last query stands at the last key, or with
            `top_left` the first at the first.
        scale: by default dim ** -0.5.
        window: (left, right) keys either side of the query's position; -1 leaves a side open.
        bias, mask: added to the scores, and False hides a key. Both broadcast to (batch, heads, seq, keys).
        max_seqlen_q, max_seqlen_k: at least the longest packed sequence. Optional, but they guide the tiles.
        dropout: the probability. Its mask follows from `rng_state`, which is drawn if not given.

    Returns the output, in `out` if given, else in a new array of `out_dtype` (q's or float32). With
    `return_lse`, also the float32 log of the softmax denominator: (batch, heads, seq) or (heads, tokens).
    """
    tensors = {"q": q, "k": k, "v": v}
    settings = split_options(options, tensors)
    if out is not None:
        if out_dtype is not None:
            raise ValueError("out and out_dtype were both given; out's own type decides")
        tensors["out"] = out
    dtype = result_dtype(out_dtype)
    if settings.get("dropout") and "rng_state" not in tensors:
        tensors["rng_state"] = arrays_for(q).random_state(q)
    if is_torch(q):
        import fattn._torch_attention as torch_attention

        return torch_attention.attention(settings, tensors, dtype, return_lse)
    _passes.forward(arrays_for(q), settings, tensors, dtype, return_lse)
    return (tensors["out"], tensors["lse"]) if return_lse else tensors["out"]


def attention_with_kvcache(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    cache_seqlens: Array,
    *,
    out: Array = None,
    out_dtype: object = None,
    return_lse: bool = False,
    **options: Unpack[AttentionOptions],
) -> Any:
    """One layer's step of an inference engine: append to the cache, then attend to it.

    The caches are (batch, capacity, heads, dim), or (pages, page size, heads, dim) with `page_table`, in any
    strides, and may be fp8 with `k_descale` and `v_descale`. `cache_seqlens` is int32 (batch): the keys that
    each sequence has before this call. It is not updated.

    `k_new` and `v_new` are stored in place after those keys; `rotary_cos` and `rotary_sin` first turn them
    and q. For a batch that mixes prefill and decode, pack q with `cu_seqlens_q` and the new keys with
    `cu_seqlens_new`. All else is as in `attention`, so a decoder passes `causal=True`.
    """
    if options.get("seqused_k") is not None:
        raise TypeError("seqused_k is called cache_seqlens here; give it once")
    options["seqused_k"] = cache_seqlens
    return attention(q, k_cache, v_cache, out=out, out_dtype=out_dtype, return_lse=return_lse, **options)


def attention_backward(
    dout: Array,
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    lse: Array,
    *,
    dlse: Array = None,
    dq: Array = None,
    dk: Array = None,
    dv: Array = None,
    bias_gradient: bool = False,
    **options: Unpack[AttentionOptions],
) -> Gradients:
    """The gradients of `attention`, given its results and the same options, `rng_state` included.

    They are written to `dq`, `dk` and `dv` where given. `dsinks` comes with `sinks`, and a float32 `dbias`
    with `bias_gradient`. `dlse` is the LSE's incoming gradient.
    """
    tensors = {"q": q, "k": k, "v": v, "out": out, "lse": lse, "dout": dout}
    settings = split_options(options, tensors)
    given = {"dlse": dlse, "dq": dq, "dk": dk, "dv": dv}
    tensors.update({name: array for name, array in given.items() if array is not None})
    if bias_gradient and "bias" not in tensors:
        raise ValueError("bias_gradient was asked for, but there is no bias")
    wanted = ("q", "k", "v", *["bias"] * bias_gradient, *["sinks"] * ("sinks" in tensors))
    _passes.backward(arrays_for(q), settings, tensors, wanted)
    return Gradients(*[tensors.get(name) for name in Gradients._fields])
