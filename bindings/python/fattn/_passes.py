"""Attention's two passes over arrays of any library, with no autograd: allocate the results, then execute."""

from typing import NamedTuple

from ._arrays import Arrays, Tensors, refuse_foreign
from ._execute import execute
from ._options import Array
from ._plan import Settings

_WRITTEN = ("out", "lse", "dropout_mask")
_WRITTEN_BY_APPEND = (*_WRITTEN, "k", "v")


class Gradients(NamedTuple):
    dq: Array
    dk: Array
    dv: Array
    dbias: Array = None
    dsinks: Array = None


def add_outputs(arrays: Arrays, tensors: Tensors, out_dtype: str | None, with_lse: bool) -> None:
    q = tensors["q"]
    try:
        shape = arrays.shape(q)
        if "out" not in tensors:
            tensors["out"] = arrays.empty(q, (*shape[:-1], *arrays.shape(tensors["v"])[-1:]), out_dtype)
    except AttributeError:
        refuse_foreign(arrays, tensors)
        raise
    if with_lse:
        tensors["lse"] = arrays.empty(q, (*shape[:-3], *shape[-2:-1], *shape[-3:-2]), "float32")


def forward(
    arrays: Arrays, settings: Settings, tensors: Tensors, out_dtype: str | None, with_lse: bool
) -> None:
    """Leaves the results in `tensors`."""
    add_outputs(arrays, tensors, out_dtype, with_lse)
    execute(arrays, "attention", settings, tensors, _WRITTEN_BY_APPEND if "k_new" in tensors else _WRITTEN)


def backward(arrays: Arrays, settings: Settings, tensors: Tensors, wanted: tuple[str, ...]) -> None:
    """Leaves "d" + name in `tensors` for each wanted name, in a new array unless one is there."""
    for name in wanted:
        if "d" + name not in tensors:
            source = tensors[name]
            dtype = "float32" if name == "bias" else None
            tensors["d" + name] = arrays.empty(source, arrays.shape(source), dtype)
    tensors.pop("dropout_mask", None)
    execute(arrays, "attention", settings, tensors, Gradients._fields)
