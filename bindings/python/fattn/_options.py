"""Attention's keyword options, and how they become a descriptor."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from ._arrays import Tensors
from ._plan import OPERATIONS, Layouts, Operation, Recipe, Settings, round_up

Array = Any  # a NumPy array, a torch.Tensor, or anything with __dlpack__


class AttentionOptions(TypedDict, total=False):
    """The keywords of `attention` and its kin. None means the default. docs/python.md describes each."""

    causal: bool | None
    scale: float | None
    window: tuple[int, int] | None
    top_left: bool | None
    chunk: int | None
    softcap: float | None
    bias: Array
    mask: Array
    segment_ids_q: Array
    segment_ids_k: Array
    alibi_slopes: Array
    sinks: Array

    cu_seqlens_q: Array
    cu_seqlens_k: Array
    max_seqlen_q: int | None
    max_seqlen_k: int | None
    seqused_q: Array
    seqused_k: Array

    page_table: Array
    cache_batch_index: Array
    cache_leftpad: Array
    k_new: Array
    v_new: Array
    cu_seqlens_new: Array
    k_descale: Array
    v_descale: Array
    rotary_cos: Array
    rotary_sin: Array
    rotary_offsets: Array
    rotary_interleaved: bool | None

    dropout: float | None
    rng_state: Array
    dropout_mask: Array
    deterministic: bool | None
    batch_invariant: bool | None
    splits: int | None
    portable: bool | None
    candidate: int | None


# The type and the C setter of each option that is one number.
_NUMBERS: dict[str, tuple[Callable[[Any], int | float], str | None]] = {
    "causal": (bool, "attention_set_causal"),
    "scale": (float, "attention_set_scale"),
    "top_left": (bool, "attention_set_top_left"),
    "chunk": (int, "attention_set_chunk"),
    "softcap": (float, "attention_set_softcap"),
    "max_seqlen_q": (int, None),
    "max_seqlen_k": (int, None),
    "rotary_interleaved": (bool, "desc_set_rotary_interleaved"),
    "dropout": (float, "desc_set_dropout"),
    "deterministic": (bool, "desc_set_deterministic"),
    "batch_invariant": (bool, "attention_set_batch_invariant"),
    "splits": (int, "attention_set_splits"),
    "portable": (bool, "desc_set_portable"),
    "candidate": (int, "desc_set_candidate"),
}
_KEYWORDS = frozenset(AttentionOptions.__annotations__)
_ROWS = frozenset(("q", "k", "v", "out", "k_new", "v_new", "dout", "dq", "dk", "dv"))
# Leading axes of size 1 may be left out of these.
_FULL_RANKS = {"bias": 4, "dbias": 4, "mask": 4, "k_descale": 2, "v_descale": 2, "rotary_offsets": 1}


def split_options(options: Mapping[str, Any], tensors: Tensors) -> Settings:
    """Returns the options that are numbers, and adds the arrays to `tensors`."""
    settings: Settings = {}
    for name, value in options.items():
        if name not in _KEYWORDS:
            raise TypeError(f"unknown option {name!r}; there are: {', '.join(sorted(_KEYWORDS))}")
        if value is None:
            continue
        try:
            if name in _NUMBERS:
                settings[name] = _NUMBERS[name][0](value)
            elif name == "window":
                left, right = value
                settings["window_left"], settings["window_right"] = int(left), int(right)
            else:
                tensors[name] = value
        except (TypeError, ValueError):
            wanted = "a pair (left, right)" if name == "window" else "a number"
            raise TypeError(f"{name} is {value!r}; expected {wanted}") from None
    return settings


def _require_rank(layouts: Layouts, name: str, packed_by: str) -> tuple[int, ...]:
    shape, packed = layouts[name].shape, packed_by in layouts
    if len(shape) != (3 if packed else 4):
        axes, word = ("tokens", "with") if packed else ("batch, seq", "without")
        raise ValueError(f"{name} has shape {shape}; expected ({axes}, heads, dim) {word} {packed_by}")
    return shape


def _bounds(settings: Settings, layouts: Layouts) -> tuple[int, ...]:
    q, k = layouts["q"].shape, layouts["k"].shape
    sequences = layouts["cu_seqlens_q"].with_rank(1).shape[0] - 1 if len(q) == 3 else q[0]
    queries, keys = q[-3], k[-3]
    if "page_table" in layouts:
        keys *= layouts["page_table"].with_rank(1).shape[-1]
    for name in ("max_seqlen_q", "max_seqlen_k"):
        if settings.get(name, 0) < 0:
            raise ValueError(f"{name} is {settings[name]}; it must be at least the longest sequence's length")
    # The bound of a padded tensor is its own length.
    if len(q) == 3:
        queries = min(queries, int(settings.get("max_seqlen_q", queries)))
    if len(k) == 3 or "page_table" in layouts:
        keys = min(keys, int(settings.get("max_seqlen_k", keys)))
    shapes = [layouts[name].shape for name in ("q", "k", "k_new") if name in layouts]
    tokens = max((round_up(shape[0], 64) for shape in shapes if len(shape) == 3), default=0)
    return round_up(sequences), round_up(queries), round_up(keys, 128), tokens


def _describe(settings: Settings, layouts: Layouts) -> Recipe:
    # The SDPA look-alike's own setting. Exchanging axes here, once, spares each call four tensor views.
    if "heads_first" in settings:
        for name in _ROWS & layouts.keys():
            layouts[name] = layouts[name].swapped(1, 2)
    q = _require_rank(layouts, "q", "cu_seqlens_q")
    k = _require_rank(layouts, "k", "cu_seqlens_k")
    v = _require_rank(layouts, "v", "cu_seqlens_k")
    for name in _FULL_RANKS.keys() & layouts.keys():
        layouts[name] = layouts[name].with_rank(_FULL_RANKS[name])
    steps: list[tuple[Any, ...]] = [
        ("attention_create", layouts["q"].code, q[-2], k[-2], q[-1]),
        ("attention_set_value_dim", v[-1]),
        ("attention_set_bounds", *_bounds(settings, layouts)),
    ]
    if "window_left" in settings:
        sides = [min(settings[f"window_{side}"], sys.maxsize) for side in ("left", "right")]  # ctypes wraps
        steps.append(("attention_set_window", *sides))
    steps += [
        (setter, settings[name]) for name, (_, setter) in _NUMBERS.items() if setter and name in settings
    ]
    return tuple(steps)


OPERATIONS["attention"] = Operation(_describe, _ROWS)
