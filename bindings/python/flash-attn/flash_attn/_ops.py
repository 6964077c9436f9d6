"""Upstream's private passes, which ring attention libraries import, as torch.ops.flash_attn."""

from typing import Any

import torch
from torch import Tensor

import fattn

from ._translate import Options, attention_with_draws, packing_options, score_options, use_pages

_GRADIENTS = ("dq", "dk", "dv")


def _forward(
    q: Tensor, k: Tensor, v: Tensor, options: Options, dropout: float, with_draws: bool, zeroed: bool = False
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    state = torch.randint(2**62, (2,), device=q.device) if dropout else q.new_zeros(2, dtype=torch.int64)
    if dropout:
        options.update(dropout=dropout, rng_state=state)
    if zeroed:
        options["out"] = q.new_zeros((*q.shape[:-1], v.shape[-1]))
    with torch.no_grad():
        if with_draws:
            return *attention_with_draws(q, k, v, options), state
        out, lse = fattn.attention(q, k, v, return_lse=True, **options)
    return out, lse, q.new_empty(0), state


def _backward(saved: tuple[Tensor, ...], options: Options, dropout: float, state: Tensor | None) -> Tensor:
    """Gives upstream's softmax_d, the row sums of dout * out."""
    if dropout:
        options.update(dropout=dropout, rng_state=state)
    fattn.attention_backward(*saved, **options)
    dout, _, _, _, out, _ = saved
    return (dout.float() * out).sum(-1).mT.contiguous()


@torch.library.custom_op("flash_attn::_flash_attn_forward", mutates_args=())
def _flash_attn_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float,
    softmax_scale: float,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    return_softmax: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    options = score_options(
        softmax_scale, causal, (window_size_left, window_size_right), softcap, alibi_slopes
    )
    return _forward(q, k, v, options, dropout_p, return_softmax)


@torch.library.custom_op("flash_attn::_flash_attn_varlen_forward", mutates_args=())
def _flash_attn_varlen_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float,
    softmax_scale: float,
    causal: bool,
    window_size_left: int = -1,
    window_size_right: int = -1,
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    return_softmax: bool = False,
    block_table: Tensor | None = None,
    leftpad_k: Tensor | None = None,
    seqused_k: Tensor | None = None,
    zero_tensors: bool = False,
    num_splits: int = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    options = score_options(
        softmax_scale, causal, (window_size_left, window_size_right), softcap, alibi_slopes
    )
    options |= packing_options(cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    options.update(cache_leftpad=leftpad_k, seqused_k=seqused_k, splits=num_splits)
    if block_table is not None:
        use_pages(options, block_table)
    return _forward(q, k, v, options, dropout_p, return_softmax, zero_tensors)


@torch.library.custom_op("flash_attn::_flash_attn_backward", mutates_args=_GRADIENTS)
def _flash_attn_backward(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    softmax_lse: Tensor,
    dq: Tensor | None,
    dk: Tensor | None,
    dv: Tensor | None,
    dropout_p: float,
    softmax_scale: float,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    deterministic: bool,
    rng_state: Tensor | None = None,
) -> Tensor:
    options = score_options(
        softmax_scale, causal, (window_size_left, window_size_right), softcap, alibi_slopes
    )
    options.update(dq=dq, dk=dk, dv=dv, deterministic=deterministic)
    return _backward((dout, q, k, v, out, softmax_lse), options, dropout_p, rng_state)


@torch.library.custom_op("flash_attn::_flash_attn_varlen_backward", mutates_args=_GRADIENTS)
def _flash_attn_varlen_backward(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    softmax_lse: Tensor,
    dq: Tensor | None,
    dk: Tensor | None,
    dv: Tensor | None,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float,
    softmax_scale: float,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    deterministic: bool,
    rng_state: Tensor | None = None,
    zero_tensors: bool = False,
) -> Tensor:
    options = score_options(
        softmax_scale, causal, (window_size_left, window_size_right), softcap, alibi_slopes
    )
    options |= packing_options(cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    options.update(dq=dq, dk=dk, dv=dv, deterministic=deterministic)
    for gradient in (dq, dk, dv):
        if zero_tensors and gradient is not None:
            gradient.zero_()
    return _backward((dout, q, k, v, out, softmax_lse), options, dropout_p, rng_state)


def _fake_lse(q: Tensor) -> Tensor:
    return q.new_empty((*q.shape[:-3], q.shape[-2], q.shape[-3]), dtype=torch.float32)


def _fake_forward(q: Tensor, v: Tensor, keys: int | None) -> tuple[Tensor, ...]:
    lse = _fake_lse(q)
    draws = q.new_empty(0) if keys is None else q.new_empty((*lse.shape, keys), dtype=torch.uint8)
    return q.new_empty((*q.shape[:-1], v.shape[-1])), lse, draws, q.new_empty(2, dtype=torch.int64)


@_flash_attn_forward.register_fake
def _(q: Tensor, k: Tensor, v: Tensor, dropout_p: float, *rest: Any) -> Any:
    return _fake_forward(q, v, k.shape[1] if dropout_p and rest[-1] else None)


@_flash_attn_varlen_forward.register_fake
def _(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> Any:
    # The dispatcher leaves out trailing arguments that have their default.
    max_seqlen_k, dropout_p, return_softmax = rest[3], rest[4], len(rest) > 11 and rest[11]
    return _fake_forward(q, v, max_seqlen_k if dropout_p and return_softmax else None)


for _op in (_flash_attn_backward, _flash_attn_varlen_backward):
    _op.register_fake(lambda dout, *_: _fake_lse(dout))
