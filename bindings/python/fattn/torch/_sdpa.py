from typing import Any

import torch
from torch import Tensor

from .._attention import attention


def _with_one_batch_axis(tensor: Tensor, batch: tuple[int, ...]) -> Tensor:
    inner = (*[1] * (3 - tensor.dim()), *tensor.shape[-3:])
    return tensor.expand(*batch, *inner).reshape(torch.Size(batch).numel(), *inner)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """As torch.nn.functional's: (..., heads, seq, dim), with `is_causal` aligned to the first key.

    The gradients repeat bit for bit under torch.use_deterministic_algorithms.
    """
    if not (query.dim() == key.dim() == value.dim() == 4 and len(query) == len(key) == len(value)):
        batch = tuple(torch.broadcast_shapes(query.shape[:-3], key.shape[:-3], value.shape[:-3]))
        q, k, v = (_with_one_batch_axis(tensor, batch) for tensor in (query, key, value))
        mask = None if attn_mask is None else _with_one_batch_axis(attn_mask, batch)
        out = scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal, scale, enable_gqa)
        return out.reshape(*batch, *out.shape[-min(3, max(query.dim(), key.dim())) :])
    if not enable_gqa and key.shape[1] not in (1, query.shape[1]):
        raise ValueError(f"query has {query.shape[1]} heads and key {key.shape[1]}; pass enable_gqa=True")
    options: dict[str, Any] = {"causal": True, "top_left": True} if is_causal else {}
    if attn_mask is not None:
        options["mask" if attn_mask.dtype == torch.bool else "bias"] = attn_mask
    if dropout_p:
        options["dropout"] = dropout_p
    if scale is not None:
        options["scale"] = scale
    if torch.are_deterministic_algorithms_enabled():
        options["deterministic"] = True
    result: Tensor = attention(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), **options)
    return result.transpose(1, 2)
