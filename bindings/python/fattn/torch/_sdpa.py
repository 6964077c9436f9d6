"""The look-alike of scaled_dot_product_attention."""

import torch
from torch import Tensor

from .._plan import Settings
from .._torch_arrays import TORCH
from .._torch_attention import attention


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
    q_shape, k_shape, v_shape = query.shape, key.shape, value.shape
    if not (len(q_shape) == len(k_shape) == len(v_shape) == 4 and q_shape[0] == k_shape[0] == v_shape[0]):
        batch = tuple(torch.broadcast_shapes(query.shape[:-3], key.shape[:-3], value.shape[:-3]))
        q, k, v = (_with_one_batch_axis(tensor, batch) for tensor in (query, key, value))
        mask = None if attn_mask is None else _with_one_batch_axis(attn_mask, batch)
        out = scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal, scale, enable_gqa)
        return out.reshape(*batch, *out.shape[-min(3, max(query.dim(), key.dim())) :])
    if not enable_gqa and k_shape[1] not in (1, q_shape[1]):
        raise ValueError(f"query has {q_shape[1]} heads and key {k_shape[1]}; pass enable_gqa=True")
    tensors = {"q": query, "k": key, "v": value}
    settings: Settings = {"heads_first": True, "causal": bool(is_causal), "top_left": True}
    if attn_mask is not None:
        tensors["mask" if attn_mask.dtype == torch.bool else "bias"] = attn_mask
    if dropout_p:
        settings["dropout"], tensors["rng_state"] = float(dropout_p), TORCH.random_state(query)
    if scale is not None:
        settings["scale"] = float(scale)
    if torch.are_deterministic_algorithms_enabled():
        settings["deterministic"] = True
    result: Tensor = attention(settings, tensors, None, False)
    return result
