"""Attention under PyTorch: autocast, autograd and the custom op.

Eager calls bypass the dispatcher, which would double their host time. Traced ones take the custom op. Both
share one backward.
"""

from collections.abc import Sequence
from typing import Any

import torch

from . import _passes
from ._arrays import Tensors
from ._plan import Settings
from ._torch_arrays import TORCH, decode_settings, encode_settings


def _save(ctx: Any, settings: Settings, tensors: Tensors) -> None:
    ctx.settings, ctx.roles = settings, tuple(tensors)
    learned = [name for name in ("bias", "sinks") if name in tensors and tensors[name].requires_grad]
    ctx.wanted = ("q", "k", "v", *learned)
    ctx.save_for_backward(*tensors.values())
    ctx.set_materialize_grads(False)


def _needs_grad(tensors: Tensors) -> bool:
    for tensor in tensors.values():  # noqa: SIM110 - a generator would cost every call half a microsecond
        if getattr(tensor, "requires_grad", False):
            return True
    return False


def _gradients(ctx: Any, dout: torch.Tensor | None, dlse: torch.Tensor | None) -> list[torch.Tensor | None]:
    """One for each tensor that the forward was given."""
    tensors = dict(zip(ctx.roles, ctx.saved_tensors, strict=True))
    if dout is None:
        dout = torch.zeros_like(tensors["out"])
    # A copy costs less than the kernel for arbitrary layouts. sum() sends a gradient of stride 0.
    tensors["dout"] = dout if dout.stride(-1) == 1 else dout.contiguous()
    if dlse is not None:
        tensors["dlse"] = dlse
    _passes.backward(TORCH, ctx.settings, tensors, ctx.wanted)
    return [tensors["d" + name] if name in ctx.wanted else None for name in ctx.roles[:-2]]


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Settings, Tensors, str | None], *_: torch.Tensor) -> Any:
        settings, tensors, out_dtype = call
        _passes.forward(TORCH, settings, tensors, out_dtype, True)
        _save(ctx, settings, tensors)
        return tensors["out"], tensors["lse"]

    @staticmethod
    def backward(ctx: Any, *incoming: Any) -> Any:
        if torch.is_grad_enabled():
            return _Eager.refuse_second_order(ctx, *incoming)
        return None, *_gradients(ctx, *incoming)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def refuse_second_order(ctx: Any, *incoming: Any) -> Any:
        return None, *_gradients(ctx, *incoming)


@torch.library.custom_op("fattn::attention", mutates_args=())
def _traced(
    inputs: Sequence[torch.Tensor],
    roles: str,
    out_dtype: str | None,
    names: str,
    reals: Sequence[float],
    integers: Sequence[int],
) -> tuple[torch.Tensor, torch.Tensor]:
    tensors = dict(zip(roles.split(), inputs, strict=True))
    _passes.forward(TORCH, decode_settings(names, reals, integers), tensors, out_dtype, True)
    return tensors["out"], tensors["lse"]


@_traced.register_fake
def _(inputs: Sequence[torch.Tensor], roles: str, out_dtype: str | None, *encoded: Any) -> Any:
    tensors = dict(zip(roles.split(), inputs, strict=True))
    _passes.add_outputs(TORCH, decode_settings(*encoded), tensors, out_dtype, True)
    return tensors["out"], tensors["lse"]


def _save_traced(ctx: Any, inputs: Any, output: Any) -> None:
    given, roles, _, *encoded = inputs
    tensors = dict(zip([*roles.split(), "out", "lse"], [*given, *output], strict=True))
    _save(ctx, decode_settings(*encoded), tensors)
    # The op's wrapper wants the gradients laid out as the arguments, and takes an empty list for a list.
    ctx.no_gradients = [[] if argument == [] else None for argument in inputs[1:]]


def _backward_traced(ctx: Any, dout: Any, dlse: Any) -> Any:
    return _gradients(ctx, dout, dlse), *ctx.no_gradients


_traced.register_autograd(_backward_traced, setup_context=_save_traced)


def _autocast(tensors: Tensors, dtype: torch.dtype) -> None:
    # A cache keeps its type: it may be fp8, and an append must land in the caller's memory.
    is_cache = "k_new" in tensors or "page_table" in tensors or tensors["k"].element_size() == 1
    for name in ("q", "k_new", "v_new") if is_cache else ("q", "k", "v"):
        if name in tensors:
            tensors[name] = tensors[name].to(dtype)
    if "bias" in tensors and tensors["bias"].dtype != dtype:
        tensors["bias"] = tensors["bias"].float()


def attention(settings: Settings, tensors: Tensors, out_dtype: str | None, return_lse: bool) -> Any:
    q = tensors["q"]
    device_type = "cuda" if q.is_cuda else "cpu"
    if torch.is_autocast_enabled(device_type):
        _autocast(tensors, torch.get_autocast_dtype(device_type))
    differentiate = torch.is_grad_enabled() and _needs_grad(tensors)
    if TORCH.is_traced(q) and not any(name in tensors for name in ("out", "k_new", "dropout_mask")):
        results = _traced(list(tensors.values()), " ".join(tensors), out_dtype, *encode_settings(settings))
    elif differentiate:
        if "out" in tensors:
            raise ValueError(
                "out cannot be given when an input requires grad; drop it, or use torch.no_grad()"
            )
        results = _Eager.apply((settings, tensors, out_dtype), *tensors.values())  # type: ignore[no-untyped-call]
    else:
        _passes.forward(TORCH, settings, tensors, out_dtype, return_lse)
        results = tensors["out"], tensors.get("lse")
    return results if return_lse else results[0]
