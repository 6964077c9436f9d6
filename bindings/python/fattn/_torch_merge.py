"""The gradient of merge: an elementwise formula, left to PyTorch."""

from typing import Any

import torch

from ._merge import merge_arrays
from ._torch_arrays import TORCH


class Merge(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, out_parts: torch.Tensor, lse_parts: torch.Tensor, dtype: str | None) -> Any:
        out, lse = merge_arrays(TORCH, out_parts, lse_parts, dtype)
        ctx.save_for_backward(out_parts, lse_parts, out, lse)
        return out, lse

    @staticmethod
    def backward(ctx: Any, *incoming: Any) -> Any:
        dout, dlse = incoming
        out_parts, lse_parts, out, lse = ctx.saved_tensors
        empty = lse_parts.isinf()
        weights = (lse_parts - lse).exp().masked_fill(empty, 0)
        agreement = ((out_parts.float() - out.float()) * dout.float()).sum(-1).mT
        dlse_parts = (weights * (agreement + dlse)).masked_fill(empty, 0)
        return (weights.mT.unsqueeze(-1) * dout).to(out_parts.dtype), dlse_parts, None
