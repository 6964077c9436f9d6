"""Rotary under PyTorch's autograd. Its gradient is the opposite turn."""

from typing import Any

import torch

from ._arrays import Tensors
from ._plan import Settings
from ._rotary import rotate_arrays
from ._torch_arrays import TORCH
from ._torch_norm import needs_gradients, with_dense_rows


class _Rotary(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, settings: Settings, names: tuple[str, ...], *positions: torch.Tensor
    ) -> Any:
        ctx.save_for_backward(*positions)
        ctx.names, ctx.settings = names, {**settings, "conjugate": not settings["conjugate"]}
        return rotate_arrays(
            TORCH, x, x.new_empty(x.shape), dict(zip(names, positions, strict=True)), settings
        )

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> Any:
        positions = dict(zip(ctx.names, ctx.saved_tensors, strict=True))
        dx = rotate(with_dense_rows(incoming[0]), positions, ctx.settings, inplace=False)
        return dx, None, None, *(None for _ in positions)


def rotate(x: torch.Tensor, positions: Tensors, settings: Settings, inplace: bool) -> Any:
    if needs_gradients(positions):
        raise ValueError("cos or sin requires a gradient, which rotary does not give; detach them")
    if not needs_gradients({"x": x}):
        return rotate_arrays(TORCH, x, x if inplace else x.new_empty(x.shape), positions, settings)
    out = _Rotary.apply(x, settings, tuple(positions), *positions.values())  # type: ignore[no-untyped-call]
    # A recorded copy keeps autograd right when x is a view, such as the queries of a packed projection.
    return x.copy_(out) if inplace else out
