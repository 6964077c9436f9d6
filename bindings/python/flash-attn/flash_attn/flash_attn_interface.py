"""flash-attn 2's functions. Their signatures are upstream's to the letter, because callers inspect them."""

from typing import Any

import torch
from torch import Tensor

import fattn

from ._ops import (
    _flash_attn_backward,
    _flash_attn_forward,
    _flash_attn_varlen_backward,
    _flash_attn_varlen_forward,
)
from ._translate import (
    Options,
    Window,
    attention_with_draws,
    cache_lengths,
    packing_options,
    score_options,
    use_pages,
)

_wrapped_flash_attn_forward = _flash_attn_forward
_wrapped_flash_attn_varlen_forward = _flash_attn_varlen_forward
_wrapped_flash_attn_backward = _flash_attn_backward
_wrapped_flash_attn_varlen_backward = _flash_attn_varlen_backward

USE_TRITON_ROCM = False


def _get_block_size_n(device: torch.device, head_dim: int, is_dropout: bool, is_causal: bool) -> int:
    """Upstream's tests use this to read S_dmask block by block. Ours has no blocks, so any size serves."""
    return 64


def _attend(
    qkv: tuple[Tensor, ...], options: Options, dropout: float, deterministic: bool, probs: bool
) -> Any:
    q, k, v = qkv
    if dropout:
        options["dropout"] = dropout
    if deterministic:
        options["deterministic"] = True
    if not probs:
        return fattn.attention(q, k, v, **options)
    out, lse, draws = attention_with_draws(q, k, v, options)
    return out, lse.detach(), draws


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """q is (batch, seq, heads, dim). Gives the output, or with return_attn_probs (out, lse, S_dmask)."""
    options = score_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    return _attend((q, k, v), options, dropout_p, deterministic, return_attn_probs)


def flash_attn_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """kv is (batch, seq, 2, heads, dim)."""
    options = score_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    return _attend((q, *kv.unbind(-3)), options, dropout_p, deterministic, return_attn_probs)


def flash_attn_qkvpacked_func(
    qkv: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """qkv is (batch, seq, 3, heads, dim)."""
    options = score_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    return _attend(qkv.unbind(-3), options, dropout_p, deterministic, return_attn_probs)


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
) -> Any:
    """q is (tokens, heads, dim). With block_table, k and v are (pages, page size, heads, dim)."""
    options = score_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    options |= packing_options(cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    if block_table is not None:
        use_pages(options, block_table)
    return _attend((q, k, v), options, dropout_p, deterministic, return_attn_probs)


def flash_attn_varlen_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """kv is (tokens, 2, heads, dim)."""
    options = score_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    options |= packing_options(cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    return _attend((q, *kv.unbind(-3)), options, dropout_p, deterministic, return_attn_probs)


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor,
    cu_seqlens: Tensor,
    max_seqlen: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """qkv is (tokens, 3, heads, dim)."""
    options = score_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    options |= packing_options(cu_seqlens, cu_seqlens, max_seqlen, max_seqlen)
    return _attend(qkv.unbind(-3), options, dropout_p, deterministic, return_attn_probs)


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> Any:
    """Appends k and v to the cache in place and attends to it. Pages may have any size."""
    options = score_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    if rotary_cos is not None or rotary_sin is not None:
        options.update(rotary_cos=rotary_cos, rotary_sin=rotary_sin, rotary_interleaved=rotary_interleaved)
    return fattn.attention(
        q,
        k_cache,
        v_cache,
        seqused_k=cache_lengths(cache_seqlens, q.shape[0], q),
        k_new=k,
        v_new=v,
        page_table=block_table,
        cache_batch_index=cache_batch_idx,
        cache_leftpad=cache_leftpad,
        splits=num_splits,
        return_lse=return_softmax_lse,
        **options,
    )
