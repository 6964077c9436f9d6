"""Rotary position embedding, with the arguments of flash-attn's apply_rotary."""

import numbers

from ._arrays import Arrays, Tensors, arrays_for, is_torch, refuse_foreign
from ._execute import execute
from ._options import Array
from ._plan import OPERATIONS, Layouts, Operation, Recipe, Settings


def _describe(settings: Settings, layouts: Layouts) -> Recipe:
    x = layouts["x"]
    if not x.shape:
        raise ValueError("x is a scalar; expected (batch, rows, heads, head_dim)")
    return (
        ("rotary_create", x.code, x.shape[-1]),
        ("desc_set_rotary_interleaved", settings["interleaved"]),
        ("rotary_set_conjugate", settings["conjugate"]),
    )


OPERATIONS["rotary"] = Operation(_describe, frozenset(("x", "out")))


def rotate_arrays(arrays: Arrays, x: Array, out: Array, positions: Tensors, settings: Settings) -> Array:
    execute(arrays, "rotary", settings, {"x": x, **positions, "out": out}, ("out",))
    return out


def apply_rotary(
    x: Array,
    cos: Array,
    sin: Array,
    seqlen_offsets: Array | int = 0,
    cu_seqlens: Array | None = None,
    max_seqlen: int | None = None,
    interleaved: bool = False,
    inplace: bool = False,
    conjugate: bool = False,
) -> Array:
    """Turns each pair (a, b) of channels into (a cos - b sin, a sin + b cos), or back with `conjugate`.

    `x` is (batch, rows, heads, head_dim), or (tokens, heads, head_dim) with the int32 `cu_seqlens`. `cos` and
    `sin` are (positions, R / 2); channels from R on pass through. Pairs are (2i, 2i + 1) if `interleaved`,
    else (i, i + R / 2). Row i of a sequence turns at position i + `seqlen_offsets`, which is an int or int32
    (batch,). `max_seqlen` is accepted for flash-attn's callers: work is shared out by token, so no bound is
    needed.

    On torch tensors the result is differentiable in `x`.
    """
    arrays = arrays_for(x)
    positions = {"rotary_cos": cos, "rotary_sin": sin}
    if cu_seqlens is not None:
        positions["cu_seqlens_q"] = cu_seqlens
    if not isinstance(seqlen_offsets, int | numbers.Integral):
        positions["rotary_offsets"] = seqlen_offsets
    elif seqlen_offsets < 0:
        raise ValueError(f"seqlen_offsets is {seqlen_offsets}; it must be 0 or more")
    elif seqlen_offsets:
        positions |= {"rotary_cos": cos[seqlen_offsets:], "rotary_sin": sin[seqlen_offsets:]}
    refuse_foreign(arrays, positions)
    settings: Settings = {"interleaved": bool(interleaved), "conjugate": bool(conjugate)}
    if is_torch(x):
        import fattn._torch_rotary as torch_rotary  # the form that torch.compile can trace

        return torch_rotary.rotate(x, positions, settings, inplace)
    return rotate_arrays(arrays, x, x if inplace else arrays.empty(x, arrays.shape(x)), positions, settings)
