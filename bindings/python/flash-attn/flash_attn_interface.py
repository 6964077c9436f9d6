"""The API of flash-attn 3, served by libfattn. What libfattn lacks is refused by name."""

from typing import Any

import torch
from torch import Tensor

import fattn
from flash_attn._translate import Window, cache_lengths, length_bound, packing_options, score_options


def _refuse(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise NotImplementedError(f"libfattn has no {name}; leave it at its default")


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: Window = (-1, -1),
    attention_chunk: int = 0,
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    deterministic: bool = False,
    sm_margin: int = 0,
    return_attn_probs: bool = False,
) -> Any:
    """q is (batch, seq, heads, dim). Gives the output, or with return_attn_probs (out, lse)."""
    _refuse(qv=qv, q_descale=q_descale, pack_gqa=pack_gqa, sm_margin=sm_margin or None)
    options = score_options(softmax_scale, causal, window_size, softcap)
    options.update(k_descale=k_descale, v_descale=v_descale, chunk=attention_chunk, splits=num_splits)
    return fattn.attention(q, k, v, deterministic=deterministic, return_lse=return_attn_probs, **options)


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: Window = (-1, -1),
    attention_chunk: int = 0,
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    deterministic: bool = False,
    sm_margin: int = 0,
    return_attn_probs: bool = False,
) -> Any:
    """q is (tokens, heads, dim)."""
    _refuse(qv=qv, q_descale=q_descale, pack_gqa=pack_gqa, sm_margin=sm_margin or None)
    options = score_options(softmax_scale, causal, window_size, softcap)
    options.update(k_descale=k_descale, v_descale=v_descale, chunk=attention_chunk, splits=num_splits)
    options |= packing_options(cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    options.update(seqused_q=seqused_q, seqused_k=seqused_k)
    return fattn.attention(q, k, v, deterministic=deterministic, return_lse=return_attn_probs, **options)


def flash_attn_qkvpacked_func(
    qkv: Tensor,
    softmax_scale: float | None = None,
    causal: bool = False,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: Window = (-1, -1),
    attention_chunk: int = 0,
    softcap: float = 0.0,
    deterministic: bool = False,
    num_heads_q: int | None = None,
    sm_margin: int = 0,
    return_attn_probs: bool = False,
) -> Any:
    """qkv is (batch, seq, 3, heads, dim), or with num_heads_q (batch, seq, all three's heads, dim)."""
    if qkv.dim() == 5:
        q, k, v = qkv.unbind(2)
    elif num_heads_q is None:
        raise ValueError(f"qkv has shape {tuple(qkv.shape)}; with its heads on one axis it needs num_heads_q")
    else:
        q, (k, v) = qkv[:, :, :num_heads_q], qkv[:, :, num_heads_q:].chunk(2, dim=2)
    scores = (
        softmax_scale,
        causal,
        None,
        q_descale,
        k_descale,
        v_descale,
        window_size,
        attention_chunk,
        softcap,
    )
    return flash_attn_func(q, k, v, *scores, 1, None, deterministic, sm_margin, return_attn_probs)


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    qv: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    page_table: Tensor | None = None,
    cu_seqlens_q: Tensor | None = None,
    cu_seqlens_k_new: Tensor | None = None,
    max_seqlen_q: int | None = None,
    rotary_seqlens: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    attention_chunk: int = 0,
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    scheduler_metadata: Tensor | None = None,
    num_splits: int = 0,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
    return_softmax_lse: bool = False,
) -> Any:
    """Gives the output, or (out, lse, None, None): the splits' partial results stay in the workspace."""
    _refuse(qv=qv, q_descale=q_descale, pack_gqa=pack_gqa, sm_margin=sm_margin or None)
    options = score_options(softmax_scale, causal, window_size, softcap)
    options.update(k_descale=k_descale, v_descale=v_descale, chunk=attention_chunk, splits=num_splits)
    if rotary_cos is not None or rotary_sin is not None:
        options.update(rotary_cos=rotary_cos, rotary_sin=rotary_sin, rotary_interleaved=rotary_interleaved)
    options.update(cu_seqlens_q=cu_seqlens_q, max_seqlen_q=length_bound(max_seqlen_q))
    options.update(k_new=k, v_new=v, cu_seqlens_new=cu_seqlens_k_new, rotary_offsets=rotary_seqlens)
    options.update(page_table=page_table, cache_batch_index=cache_batch_idx, cache_leftpad=cache_leftpad)
    lengths = cache_lengths(cache_seqlens, len(q) if cu_seqlens_q is None else len(cu_seqlens_q) - 1, q)
    results = fattn.attention(
        q, k_cache, v_cache, seqused_k=lengths, return_lse=return_softmax_lse, **options
    )
    return (*results, None, None) if return_softmax_lse else results


def flash_attn_combine(
    out_partial: Tensor, lse_partial: Tensor, out: Tensor | None = None, out_dtype: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """Merges (splits, batch, seq, heads, dim) and (splits, batch, seq, heads) over the splits."""
    merged, lse = fattn.merge(out_partial, lse_partial.mT, out_dtype=out_dtype if out is None else out.dtype)
    return merged if out is None else out.copy_(merged), lse.mT


def get_scheduler_metadata(
    batch_size: int,
    max_seqlen_q: int,
    max_seqlen_k: int,
    num_heads_q: int,
    num_heads_kv: int,
    headdim: int,
    cache_seqlens: Tensor,
    *_: Any,
    **__: Any,
) -> Tensor:
    """Empty: libfattn divides the work on the device in each call, so there is nothing to work out ahead."""
    return cache_seqlens.new_empty(0)
