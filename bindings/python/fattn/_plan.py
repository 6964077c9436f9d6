"""From the layouts of a call's tensors to a cached plan."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from . import _abi
from ._device import Device


class Layout(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    @property
    def code(self) -> int:
        return _abi.DTYPES[self.dtype][0]

    @property
    def itemsize(self) -> int:
        return _abi.DTYPES[self.dtype][1]

    def with_rank(self, rank: int) -> "Layout":
        """With leading axes of size 1, as broadcasting adds them."""
        missing = rank - len(self.shape)
        return Layout(self.dtype, (1,) * missing + self.shape, (0,) * missing + self.strides)

    def swapped(self, first: int, second: int) -> "Layout":
        """With two axes exchanged."""
        shape, strides = list(self.shape), list(self.strides)
        for sizes in (shape, strides):
            sizes[first], sizes[second] = sizes[second], sizes[first]
        return Layout(self.dtype, tuple(shape), tuple(strides))

    def is_aligned(self, address: int) -> bool:
        outer = [stride for size, stride in zip(self.shape[:-1], self.strides, strict=False) if size > 1]
        offsets = [address, *(stride * self.itemsize for stride in outer)]
        return 0 in self.shape or (self.strides[-1:] == (1,) and all(each % 16 == 0 for each in offsets))


Settings = dict[str, int | float]
Layouts = dict[str, Layout]
# The C calls that build a descriptor, each as (name less "fattn_", *arguments). The first creates it.
Recipe = tuple[tuple[Any, ...], ...]


class Operation(NamedTuple):
    """What the binding must know of one kind of descriptor."""

    # Declares no tensor: that is done for all operations alike. It may replace entries of the layouts.
    describe: Callable[[Settings, Layouts], Recipe]
    # The roles that the alignment promise covers.
    rows: frozenset[str]


OPERATIONS: dict[str, Operation] = {}


def round_up(bound: int, least: int = 1) -> int:
    """A power of two, so that lengths which change from call to call share a few plans."""
    return min(1 << (max(bound, least) - 1).bit_length(), max(bound, 2**31 - 1))


def make_recipe(operation: str, settings: Settings, layouts: Layouts, addresses: Mapping[str, int]) -> Recipe:
    """A call is a backward one if it has "dout"."""
    for name, layout in layouts.items():
        if layout.dtype not in _abi.DTYPES:
            raise TypeError(f"{name} has dtype {layout.dtype}; fattn knows {', '.join(_abi.DTYPES)}")
        if len(layout.shape) > _abi.MAX_RANK:
            raise ValueError(f"{name} has shape {layout.shape}; no tensor has over {_abi.MAX_RANK} axes")
    describe, rows = OPERATIONS[operation]
    steps = describe(settings, layouts)
    aligned = all(layouts[name].is_aligned(addresses.get(name, 0)) for name in rows & layouts.keys())
    return (
        *steps,
        *(("desc_set_tensor", _abi.ROLES[name], layouts[name].code) for name in sorted(layouts)),
        ("desc_set_aligned", aligned),
        *([("desc_set_backward", True)] if "dout" in layouts else []),
    )


@contextlib.contextmanager
def descriptor(recipe: Recipe) -> Iterator[int]:
    handle = _abi.create(*recipe[0])
    try:
        for name, *arguments in recipe[1:]:
            _abi.call(name, handle, *arguments)
        yield handle
    finally:
        _abi.desc_destroy(handle)


class Plan:
    handle = 0

    def __init__(self, device: Device, recipe: Recipe) -> None:
        with descriptor(recipe) as described:
            self.handle = _abi.create("plan_create", device.handle, described)
        self.backward = ("desc_set_backward", True) in recipe
        size = _abi.plan_backward_workspace_size if self.backward else _abi.plan_workspace_size
        self.workspace_size: int = size(self.handle)

    # Bound as a default because the module may be gone when the interpreter exits.
    def __del__(self, destroy: Callable[[int], None] = _abi.plan_destroy) -> None:
        destroy(self.handle)


@functools.lru_cache(maxsize=1024)
def cached_plan(device: Device, recipe: Recipe) -> Plan:
    return Plan(device, recipe)


def tensor_tail(name: str, layout: Layout) -> bytes:
    padding = (0,) * (_abi.MAX_RANK - len(layout.shape))
    fields = (*layout.shape, *padding, *layout.strides, *padding)
    return _abi.TENSOR_TAIL.pack(_abi.ROLES[name], layout.code, len(layout.shape), *fields)
