"""Asking whether a call would work, without arrays and without compiling."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _abi, _device
from ._arrays import arrays_for, dtype_name, is_torch
from ._options import Array, AttentionOptions, split_options
from ._plan import Layout, descriptor, make_recipe

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Support:
    """True if there is no `reason` against the call."""

    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None


def dense_layout(array: Any) -> Layout:
    shape = tuple(array.shape)
    return Layout(dtype_name(array.dtype), shape, tuple(math.prod(shape[i + 1 :]) for i in range(len(shape))))


def supported(
    q: Array,
    k: Array,
    v: Array,
    *,
    device: str | None = None,
    backward: bool = False,
    **options: Unpack[AttentionOptions],
) -> Support:
    """Whether `attention` has these types, head sizes and options, with gradients if `backward`.

    Only the `shape` and `dtype` of each array are read, so meta tensors and jax.ShapeDtypeStruct will do.
    `device` is a device such as "hip:0", or a target such as "gfx942" or "sm_90a", which needs no GPU. It
    defaults to the GPU of a torch q, else to `default_device()`.
    """
    tensors = {"q": q, "k": k, "v": v}
    settings = split_options(options, tensors)
    if device is None:
        device = arrays_for(q).locate("q", q, False)[0] if is_torch(q) and q.is_cuda else _device.host_device
    layouts = {name: dense_layout(array) for name, array in tensors.items()}
    if settings.get("dropout"):
        layouts.setdefault("rng_state", Layout("int64", (2,), (1,)))
    if backward:
        layouts |= {"dout": layouts["q"], "lse": Layout("float32", (), ())}
    try:
        opened = (_device.open_target if device.startswith(("gfx", "sm_")) else _device.open_device)(device)
        with descriptor(make_recipe("attention", settings, layouts, {})) as described:
            _abi.call("supported", opened.handle, described)
    except (RuntimeError, TypeError, ValueError) as refusal:
        return Support(str(refusal))
    return Support()
