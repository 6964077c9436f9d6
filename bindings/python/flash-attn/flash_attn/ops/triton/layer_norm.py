"""LayerNorm and RMSNorm with a fused residual and dropout."""

from typing import Any

import torch
from torch import Tensor

from fattn import layer_norm as layer_norm_fn
from fattn import rms_norm as rms_norm_fn

__all__ = [
    "RMSNorm",
    "layer_norm_fn",
    "layer_norm_linear_fn",
    "layer_norm_ref",
    "rms_norm_fn",
    "rms_norm_ref",
]


class RMSNorm(torch.nn.Module):
    def __init__(
        self,
        hidden_size: int,
        eps: float = 1e-5,
        dropout_p: float = 0.0,
        zero_centered_weight: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.eps, self.zero_centered_weight = eps, zero_centered_weight
        self.drop = torch.nn.Dropout(dropout_p) if dropout_p else None
        self.weight = torch.nn.Parameter(torch.empty(hidden_size, device=device, dtype=dtype))
        self.register_parameter("bias", None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.constant_(self.weight, 0.0 if self.zero_centered_weight else 1.0)

    def forward(
        self, x: Tensor, residual: Tensor | None = None, prenorm: bool = False, residual_in_fp32: bool = False
    ) -> Any:
        return rms_norm_fn(
            x,
            self.weight,
            self.bias,
            residual=residual,
            eps=self.eps,
            dropout_p=self.drop.p if self.drop is not None and self.training else 0.0,
            prenorm=prenorm,
            residual_in_fp32=residual_in_fp32,
            zero_centered_weight=self.zero_centered_weight,
        )


def layer_norm_linear_fn(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    linear_weight: Tensor,
    linear_bias: Tensor | None,
    residual: Tensor | None = None,
    eps: float = 1e-6,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    is_rms_norm: bool = False,
) -> Any:
    results = layer_norm_fn(
        x,
        norm_weight,
        norm_bias,
        residual,
        eps=eps,
        prenorm=prenorm,
        residual_in_fp32=residual_in_fp32,
        is_rms_norm=is_rms_norm,
    )
    normed = results[0] if prenorm else results
    bias = None if linear_bias is None else linear_bias.to(normed.dtype)
    projected = torch.nn.functional.linear(normed, linear_weight.to(normed.dtype), bias)
    return (projected, results[1]) if prenorm else projected


def layer_norm_ref(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None = None,
    x1: Tensor | None = None,
    weight1: Tensor | None = None,
    bias1: Tensor | None = None,
    eps: float = 1e-6,
    dropout_p: float = 0.0,
    rowscale: Tensor | None = None,
    prenorm: bool = False,
    zero_centered_weight: bool = False,
    dropout_mask: Tensor | None = None,
    dropout_mask1: Tensor | None = None,
    upcast: bool = False,
    *,
    is_rms_norm: bool = False,
) -> Any:
    """The plain formula, for comparison."""
    dtype = torch.float32 if upcast else x.dtype

    def dropped(values: Tensor, kept: Tensor | None) -> Tensor:
        if kept is None or not dropout_p:
            return torch.nn.functional.dropout(values, dropout_p)
        return values.masked_fill(~kept, 0) / (1 - dropout_p)

    total = dropped(x.to(dtype) if rowscale is None else x.to(dtype) * rowscale[..., None], dropout_mask)
    if x1 is not None:
        total = total + dropped(x1.to(dtype), dropout_mask1)
    if residual is not None:
        total = (total + residual).to(total.dtype)
    centred = total if is_rms_norm else total - total.mean(-1, keepdim=True)
    unit = centred * (centred.square().mean(-1, keepdim=True) + eps).rsqrt()
    results = [
        (unit * (gain.float() + zero_centered_weight) + (0 if shift is None else shift)).to(x.dtype)
        for gain, shift in ((weight, bias), (weight1, bias1))
        if gain is not None
    ]
    results += [total] * prenorm
    return tuple(results) if len(results) > 1 else results[0]


def rms_norm_ref(*arguments: Any, **keywords: Any) -> Any:
    """Takes what `layer_norm_ref` takes."""
    return layer_norm_ref(*arguments, **keywords, is_rms_norm=True)
