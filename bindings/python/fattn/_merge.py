"""Joining attention over disjoint sets of keys."""

from ._arrays import Arrays, arrays_for, is_torch, refuse_foreign, result_dtype
from ._execute import execute
from ._options import Array
from ._plan import OPERATIONS, Layouts, Operation, Recipe, Settings


def _describe(settings: Settings, layouts: Layouts) -> Recipe:
    parts = layouts["out_parts"]
    if len(parts.shape) not in (4, 5):
        raise ValueError(
            f"out_parts has shape {parts.shape}; expected outputs of attention, stacked on axis 0"
        )
    # Attention puts an LSE's heads before its rows; the C merge wants them after.
    for name in ("lse_parts", "lse"):
        layouts[name] = layouts[name].with_rank(2).swapped(-1, -2)
    return (("merge_create", parts.code, parts.shape[-1]),)


OPERATIONS["merge"] = Operation(_describe, frozenset(("out_parts", "out")))


def merge_arrays(
    arrays: Arrays, out_parts: Array, lse_parts: Array, dtype: str | None
) -> tuple[Array, Array]:
    tensors = {"out_parts": out_parts, "lse_parts": lse_parts}
    refuse_foreign(arrays, tensors)
    tensors["out"] = arrays.empty(out_parts, arrays.shape(out_parts)[1:], dtype)
    tensors["lse"] = arrays.empty(lse_parts, arrays.shape(lse_parts)[1:])
    execute(arrays, "merge", {}, tensors, ("out", "lse"))
    return tensors["out"], tensors["lse"]


def merge(out_parts: Array, lse_parts: Array, *, out_dtype: object = None) -> tuple[Array, Array]:
    """The output and LSE of attention over the union of disjoint sets of keys.

    `out_parts` and `lse_parts` are what `attention(..., return_lse=True)` gave for each set, stacked on a new
    first axis. A part whose LSE is infinite is empty. On torch tensors the results are differentiable.
    """
    dtype = result_dtype(out_dtype)
    if is_torch(out_parts):
        from ._torch_merge import Merge

        return Merge.apply(out_parts, lse_parts, dtype)  # type: ignore[no-untyped-call, no-any-return]
    return merge_arrays(arrays_for(out_parts), out_parts, lse_parts, dtype)
