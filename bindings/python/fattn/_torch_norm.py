"""The norms under PyTorch's autograd."""

from typing import Any

import torch

from . import _abi
from ._arrays import Tensors, dtype_name
from ._execute import execute
from ._norm import NormRequest, norm_arrays
from ._torch_arrays import TORCH

_INPUTS = ("x", "weight", "bias", "residual", "x1", "weight1", "bias1", "row_scale")
_RESULTS = ("out", "out1", "residual_out", "dropout_mask", "dropout_mask1")


def needs_gradients(inputs: Tensors) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs.values())


def with_dense_rows(gradient: torch.Tensor) -> torch.Tensor:
    """The gradient of a sum arrives broadcast; a copy is cheaper than the kernel for arbitrary layouts."""
    dense = not torch.compiler.is_compiling() and gradient.stride(-1) == 1  # a traced gradient has no strides
    return gradient if dense else gradient.contiguous()


def _by_name(names: tuple[str, ...], tensors: Any) -> Tensors:
    return {name: tensor for name, tensor in zip(names, tensors, strict=True) if tensor is not None}


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, request: NormRequest, sum_dtype: str | None, *tensors: torch.Tensor | None) -> Any:
        """`sum_dtype` asks for the sum in a new tensor of that type, even where it is only x."""
        inputs = _by_name(_INPUTS, tensors)
        x = inputs["x"]
        own_sum = {} if sum_dtype is None else {"residual_out": TORCH.empty(x, x.shape, sum_dtype)}
        made = norm_arrays(TORCH, request._replace(keeps_sum=True), inputs, own_sum)
        kept = {name: inputs[name] for name in ("weight", "weight1", "row_scale") if name in inputs}
        kept |= {name: made[name] for name in ("residual_out", "rng_state") if name in made}
        if "residual_out" not in made:
            kept["x"] = x
        ctx.save_for_backward(*kept.values())
        ctx.kept = tuple(kept)
        ctx.request = request
        ctx.dtypes = {name: dtype_name(tensor.dtype) for name, tensor in inputs.items()}
        return tuple(
            made.get(name) if name != "residual_out" or request.keeps_sum else None for name in _RESULTS
        )

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor | None) -> Any:
        tensors = _by_name(ctx.kept, ctx.saved_tensors)
        for name, gradient in _by_name(("dout", "dout1", "dresidual_out"), incoming[:3]).items():
            tensors[name] = with_dense_rows(gradient)
        dout, dtypes, settings = tensors["dout"], ctx.dtypes, ctx.request.settings()
        wanted = [name for name in dtypes if name != "row_scale"]
        if "residual" in dtypes:
            settings["residual_dtype"] = _abi.DTYPES[dtypes["residual"]][0]
            if dtypes["residual"] == dtypes["x"] and not ctx.request.dropout and "row_scale" not in dtypes:
                wanted.remove("residual")  # its gradient is that of x
        gradients = {
            f"d{name}": TORCH.empty(
                dout, dout.shape if name in ("x", "x1", "residual") else dout.shape[-1:], dtypes[name]
            )
            for name in wanted
        }
        execute(TORCH, "norm", settings, tensors | gradients, tuple(gradients))
        if "residual" in dtypes and "residual" not in wanted:
            gradients["dresidual"] = gradients["dx"]
        return None, None, *(gradients.get(f"d{name}") for name in _INPUTS)


def differentiable_norm(request: NormRequest, inputs: Tensors, outputs: Tensors) -> Tensors:
    """Given outputs are filled by a copy that autograd records, so they may still replace inputs."""
    if "row_scale" in inputs and inputs["row_scale"].requires_grad:
        raise ValueError("rowscale requires a gradient, which the norms do not give; detach it")
    for name, output in outputs.items():
        if output.shape != inputs["x"].shape:
            raise ValueError(f"{name} has shape {tuple(output.shape)}; expected {tuple(inputs['x'].shape)}")
    sum_dtype = None
    if "residual_out" in outputs:
        request, sum_dtype = request._replace(keeps_sum=True), dtype_name(outputs["residual_out"].dtype)
    elif outputs and request.sum_is_x(inputs):
        sum_dtype = dtype_name(inputs["x"].dtype)
    if "out" in outputs:
        request = request._replace(out_dtype=dtype_name(outputs["out"].dtype))
    results = _Norm.apply(request, sum_dtype, *(inputs.get(name) for name in _INPUTS))  # type: ignore[no-untyped-call]
    made = _by_name(_RESULTS, results)
    return made | {name: output.copy_(made[name]) for name, output in outputs.items()}
