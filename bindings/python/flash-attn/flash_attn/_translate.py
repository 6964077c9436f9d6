"""Upstream's arguments as fattn's options, and fattn's dropout mask in upstream's form."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import fattn

Options = dict[str, Any]
Window = Sequence[int] | Tensor


def score_options(
    scale: float | None, causal: bool, window: Window, softcap: float, alibi_slopes: Tensor | None = None
) -> Options:
    """Defaults are left out, since each option costs the call host time."""
    options: Options = {"causal": causal}
    if scale is not None:
        options["scale"] = scale
    left, right = window
    if left >= 0 or right >= 0:
        options["window"] = (max(left, -1), max(right, -1))
    if softcap:
        options["softcap"] = softcap
    if alibi_slopes is not None:
        options["alibi_slopes"] = alibi_slopes
    return options


def length_bound(length: int | Tensor | None) -> int | Tensor | None:
    """Reading a length from the GPU would stall the stream, and fattn can do without it."""
    return None if isinstance(length, Tensor) and not length.is_cpu else length


def packing_options(cu_q: Tensor, cu_k: Tensor, max_q: int | Tensor, max_k: int | Tensor) -> Options:
    return {
        "cu_seqlens_q": cu_q,
        "cu_seqlens_k": cu_k,
        "max_seqlen_q": length_bound(max_q),
        "max_seqlen_k": length_bound(max_k),
    }


def use_pages(options: Options, block_table: Tensor) -> None:
    """With pages, upstream takes only the key lengths from cu_seqlens_k."""
    lengths = options.pop("cu_seqlens_k").diff()
    options["page_table"] = block_table
    if options.get("seqused_k") is None:
        options["seqused_k"] = lengths


def cache_lengths(cache_seqlens: int | Tensor | None, batch: int, q: Tensor) -> Tensor | None:
    if cache_seqlens is None or isinstance(cache_seqlens, Tensor):
        return cache_seqlens
    return q.new_full((batch,), cache_seqlens, dtype=torch.int32)


def attention_with_draws(q: Tensor, k: Tensor, v: Tensor, options: Options) -> tuple[Tensor, Tensor, Tensor]:
    """Output, LSE and S_dmask as upstream's ROCm backend gives it: a byte a weight, low where kept."""
    if not options.get("dropout"):
        out, lse = fattn.attention(q, k, v, return_lse=True, **options)
        return out, lse, q.new_empty(0)
    starts = options.get("cu_seqlens_q")
    if starts is None:
        shape = (q.shape[0], q.shape[2], q.shape[1], k.shape[1])
    else:
        longest = [options[f"max_seqlen_{x}"] or options[f"cu_seqlens_{x}"].diff().max() for x in "qk"]
        shape = (len(starts) - 1, q.shape[1], int(longest[0]), int(longest[1]))
    kept = q.new_ones(shape, dtype=torch.bool)
    out, lse = fattn.attention(q, k, v, return_lse=True, dropout_mask=kept, **options)
    if starts is not None:
        kept = kept.transpose(0, 1)[:, torch.arange(shape[2], device=q.device) < starts.diff()[:, None]]
    return out, lse, (~kept).to(torch.uint8) * 255
