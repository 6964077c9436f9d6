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


def add_outputs(
    arrays: Arrays, settings: Settings, tensors: Tensors, out_dtype: str | None, with_lse: bool
) -> None:
    q, heads_first = tensors["q"], "heads_first" in settings
    try:
        shape, value_dim = arrays.shape(q), arrays.shape(tensors["v"])[-1]
        if "out" not in tensors:
            if out_dtype is None and value_dim == shape[-1]:
                tensors["out"] = arrays.empty_like(q, same_order=heads_first)
            else:
                tensors["out"] = arrays.empty(q, (*shape[:-1], value_dim), out_dtype)
        if with_lse:
            rows = (shape[-3], shape[-2]) if heads_first else (shape[-2], shape[-3])
            tensors["lse"] = arrays.empty(q, (shape[0], *rows) if len(shape) > 3 else rows, "float32")
    except AttributeError:
        refuse_foreign(arrays, tensors)
        raise
    except IndexError:
        shapes = " and ".join(str(tuple(arrays.shape(tensors[name]))) for name in "qv")
        raise ValueError(f"q and v have shapes {shapes}; expected (batch, seq, heads, dim)") from None


def forward(
    arrays: Arrays, settings: Settings, tensors: Tensors, out_dtype: str | None, with_lse: bool
) -> None:
    """Leaves the results in `tensors`."""
    add_outputs(arrays, settings, tensors, out_dtype, with_lse)
    execute(arrays, "attention", settings, tensors, _WRITTEN_BY_APPEND if "k_new" in tensors else _WRITTEN)


def backward(arrays: Arrays, settings: Settings, tensors: Tensors, wanted: tuple[str, ...]) -> None:
    """Leaves "d" + name in `tensors` for each wanted name, in a new array unless one is there."""
    for name in wanted:
        source = tensors[name]
        if name == "bias":
            tensors["dbias"] = arrays.empty(source, arrays.shape(source), "float32")
        elif "d" + name not in tensors:
            tensors["d" + name] = arrays.empty_like(source, same_order="heads_first" in settings)
    tensors.pop("dropout_mask", None)
    execute(arrays, "attention", settings, tensors, Gradients._fields)
