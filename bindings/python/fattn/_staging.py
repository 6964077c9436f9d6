"""Copies of host tensors on a GPU, for the length of one call."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import _abi
from ._device import Device
from ._plan import Layout


@dataclass
class _Span:
    """Host bytes that are copied as one, so that tensors which share memory still do."""

    start: int
    end: int
    written: bool
    members: list[int]


def _spans(addresses: Sequence[int], layouts: Sequence[Layout], written: Sequence[bool]) -> list[_Span]:
    extents = []
    for index, (address, layout) in enumerate(zip(addresses, layouts, strict=True)):
        if 0 in layout.shape:
            continue
        axes = zip(layout.shape, layout.strides, strict=True)
        reaches = [(size - 1) * stride * layout.itemsize for size, stride in axes]
        start = address + sum(min(reach, 0) for reach in reaches)
        end = address + sum(max(reach, 0) for reach in reaches) + layout.itemsize
        extents.append(_Span(start, end, written[index], [index]))
    spans: list[_Span] = []
    for extent in sorted(extents, key=lambda span: span.start):
        if spans and extent.start < spans[-1].end:
            spans[-1].end = max(spans[-1].end, extent.end)
            spans[-1].written |= extent.written
            spans[-1].members += extent.members
        else:
            spans.append(extent)
    return spans


@contextlib.contextmanager
def staged(
    device: Device,
    addresses: Sequence[int],
    layouts: Sequence[Layout],
    written: Sequence[bool],
    workspace: int,
) -> Iterator[tuple[list[int], int]]:
    """Gives the tensors' addresses on the device and a workspace; copies what was written back afterwards."""
    with contextlib.ExitStack() as allocations:

        def allocate(size: int) -> int:
            pointer = _abi.create("malloc", device.handle, size)
            allocations.callback(_abi.call, "free", device.handle, pointer)
            return pointer

        moved = [0] * len(addresses)
        results = []
        for span in _spans(addresses, layouts, written):
            size, misalignment = span.end - span.start, span.start % 16
            copy = allocate(size + misalignment) + misalignment
            # Outputs go up too: their gaps, and rows of no sequence, must come back unchanged.
            _abi.call("copy_to_device", device.handle, copy, span.start, size, None)
            for index in span.members:
                moved[index] = copy + addresses[index] - span.start
            if span.written:
                results.append((span.start, copy, size))
        yield moved, allocate(workspace) if workspace else 0
        for result in results:
            _abi.call("copy_to_host", device.handle, *result, None)
