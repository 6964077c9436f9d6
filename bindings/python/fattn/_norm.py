"""LayerNorm and RMSNorm, with the arguments and results of flash-attn's layer_norm_fn and rms_norm_fn."""

import math
from typing import Any, NamedTuple

from . import _abi
from ._arrays import Arrays, Tensors, arrays_for, dtype_name, is_torch, refuse_foreign
from ._execute import execute
from ._options import Array
from ._plan import OPERATIONS, Layout, Layouts, Operation, Recipe, Settings

_FORWARD_ROWS = ("x", "x1", "residual", "out", "out1", "residual_out")
_ROWS = frozenset(prefix + name for name in _FORWARD_ROWS for prefix in ("", "d"))
_MASKS = ("dropout_mask", "dropout_mask1")
_MAX_AXES = 4


def _describe(settings: Settings, layouts: Layouts) -> Recipe:
    x = layouts["x"] if "x" in layouts else layouts["dx"]
    if not x.shape:
        raise ValueError("x is a scalar; expected (..., hidden_size)")
    for name in layouts.keys() & {*_ROWS, *_MASKS}:
        layouts[name] = layouts[name].with_rank(2)
    rows = x.with_rank(2).shape[:-1]
    scale = layouts.get("row_scale")
    if scale and len(scale.shape) <= 1 and math.prod(scale.shape) == math.prod(rows):
        step = scale.with_rank(1).strides[0]
        strides = tuple(step * math.prod(rows[axis + 1 :]) for axis in range(len(rows)))
        layouts["row_scale"] = Layout(scale.dtype, rows, strides)

    # A backward call's gradients stand for the forward tensors that it lacks.
    implied = {
        name: layouts[f"d{name}"].code for name in ("x1", "out", "bias", "bias1") if f"d{name}" in layouts
    }
    if "residual_dtype" in settings:
        implied["residual"] = int(settings["residual_dtype"])
    return (
        ("rms_norm_create" if settings["rms"] else "layer_norm_create", x.code, x.shape[-1]),
        ("norm_set_epsilon", settings["eps"]),
        ("norm_set_zero_centered", settings["zero_centered"]),
        ("desc_set_dropout", settings["dropout"]),
        *(("desc_set_tensor", _abi.ROLES[name], code) for name, code in implied.items()),
    )


OPERATIONS["norm"] = Operation(_describe, _ROWS | {"weight", "weight1", "bias", "bias1"})


class NormRequest(NamedTuple):
    """What a call computes, apart from its arrays."""

    rms: bool
    eps: float
    zero_centered: bool
    dropout: float
    out_dtype: str | None
    sum_in_fp32: bool
    keeps_sum: bool
    keeps_masks: bool

    def settings(self) -> Settings:
        return {
            "rms": self.rms,
            "eps": self.eps,
            "zero_centered": self.zero_centered,
            "dropout": self.dropout,
        }

    def sum_is_x(self, tensors: Tensors) -> bool:
        added = self.dropout or "residual" in tensors or "x1" in tensors or "row_scale" in tensors
        return not added and not (self.sum_in_fp32 and dtype_name(tensors["x"].dtype) != "float32")


def norm_arrays(arrays: Arrays, request: NormRequest, inputs: Tensors, outputs: Tensors) -> Tensors:
    """Makes the outputs that were not given. The result has them all, and the dropout state."""
    x = inputs["x"]
    shape = arrays.shape(x)
    x_serves_as_sum = request.sum_is_x(inputs) and "out" not in outputs  # which might be x
    if "out" not in outputs:
        outputs["out"] = arrays.empty(x, shape, request.out_dtype)
    if "weight1" in inputs:
        outputs["out1"] = arrays.empty(outputs["out"], shape)
    if request.keeps_sum and "residual_out" not in outputs and not x_serves_as_sum:
        widened = request.sum_in_fp32 and "residual" not in inputs
        outputs["residual_out"] = arrays.empty(
            inputs.get("residual", x), shape, "float32" if widened else None
        )
    if request.dropout and request.keeps_masks:
        for name in _MASKS[: 1 + ("x1" in inputs)]:
            outputs[name] = arrays.empty(x, shape, "bool")
    written = tuple(outputs)
    if request.dropout:
        outputs["rng_state"] = arrays.random_state(x)
    execute(arrays, "norm", request.settings(), {**inputs, **outputs}, written)
    return outputs


def _normalize(request: NormRequest, inputs: Tensors, outputs: Tensors) -> Tensors:
    x = inputs["x"]
    arrays = arrays_for(x)
    refuse_foreign(arrays, inputs)
    refuse_foreign(arrays, outputs)
    shape = arrays.shape(x)
    if len(shape) > _MAX_AXES:
        if outputs:
            raise ValueError(
                f"x has shape {tuple(shape)}; with out or residual_out it can have {_MAX_AXES} axes"
            )
        flat = {name: inputs[name].reshape(-1, shape[-1]) for name in inputs if name in _ROWS}
        if "row_scale" in inputs:
            flat["row_scale"] = inputs["row_scale"].reshape(-1)
        results = _normalize(request, {**inputs, **flat}, {})
        return {name: result.reshape(shape) for name, result in results.items() if name != "rng_state"}
    if is_torch(x):
        import fattn._torch_norm as torch_norm  # the form that torch.compile can trace

        if torch_norm.needs_gradients(inputs):
            return torch_norm.differentiable_norm(request, inputs, outputs)
    return norm_arrays(arrays, request, inputs, outputs)


def layer_norm(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    residual: Array | None = None,
    x1: Array | None = None,
    weight1: Array | None = None,
    bias1: Array | None = None,
    eps: float = 1e-6,
    dropout_p: float = 0.0,
    rowscale: Array | None = None,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    zero_centered_weight: bool = False,
    is_rms_norm: bool = False,
    return_dropout_mask: bool = False,
    out_dtype: object = None,
    out: Array | None = None,
    residual_out: Array | None = None,
) -> Any:
    """Normalises r = dropout(x * rowscale) + dropout(x1) + residual over its last axis.

    Returns y = norm(r) * weight + bias; then the same under `weight1` and `bias1`, if given; then r, with
    `prenorm`; then the masks of `x` and `x1` (None where there is none), with `return_dropout_mask`. A lone y
    is not wrapped in a tuple. r has the type of `residual`; without one it is float32 under
    `residual_in_fp32`, else as `x`. `out` and `residual_out` receive y and r, and may be `x` and `residual`
    themselves.

    On torch tensors the results are differentiable, in all but `rowscale`.
    """
    given = {
        "residual": residual,
        "bias": bias,
        "x1": x1,
        "weight1": weight1,
        "bias1": bias1,
        "row_scale": rowscale,
    }
    inputs = {"x": x, "weight": weight, **{name: array for name, array in given.items() if array is not None}}
    outputs = {
        name: array for name, array in (("out", out), ("residual_out", residual_out)) if array is not None
    }
    out_type = None if out_dtype is None else dtype_name(out_dtype)
    if out is not None and out_type not in (None, dtype_name(out.dtype)):
        raise TypeError(f"out has dtype {dtype_name(out.dtype)}, but out_dtype is {out_type}")
    request = NormRequest(
        is_rms_norm,
        float(eps),
        zero_centered_weight,
        float(dropout_p),
        out_type,
        residual_in_fp32,
        prenorm,
        return_dropout_mask,
    )
    made = _normalize(request, inputs, outputs)
    results = [made["out"]]
    if weight1 is not None:
        results.append(made["out1"])
    if prenorm:
        results.append(made.get("residual_out", x))
    if return_dropout_mask:
        results += [made.get(name) for name in _MASKS]
    return results[0] if len(results) == 1 else tuple(results)


def rms_norm(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    residual: Array | None = None,
    x1: Array | None = None,
    weight1: Array | None = None,
    bias1: Array | None = None,
    eps: float = 1e-6,
    dropout_p: float = 0.0,
    rowscale: Array | None = None,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    zero_centered_weight: bool = False,
    return_dropout_mask: bool = False,
    out_dtype: object = None,
    out: Array | None = None,
    residual_out: Array | None = None,
) -> Any:
    """As `layer_norm`, but divides r by its root mean square and subtracts no mean."""
    arrays = (x, weight, bias, residual, x1, weight1, bias1)
    options = (eps, dropout_p, rowscale, prenorm, residual_in_fp32, zero_centered_weight)
    return layer_norm(*arrays, *options, True, return_dropout_mask, out_dtype, out, residual_out)
