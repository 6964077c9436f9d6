"""The one path from arrays to fattn_execute, shared by every operation.

A call whose settings and layouts were seen before costs one dictionary look-up and one ctypes call.
"""

import ctypes
import struct
import threading
from collections.abc import Hashable

from . import _abi, _device
from ._arrays import Arrays, Tensors, refuse_foreign
from ._plan import Settings, cached_plan, make_recipe, tensor_tail
from ._staging import staged


class _BoundCall:
    """A plan, and everything in its array of fattn_tensor but the addresses."""

    def __init__(
        self,
        arrays: Arrays,
        operation: str,
        settings: Settings,
        tensors: Tensors,
        written: tuple[str, ...],
        addresses: list[int],
    ) -> None:
        places = {name: arrays.locate(name, array, name in written) for name, array in tensors.items()}
        first, (home, _) = next(iter(places.items()))
        for name, (place, _) in places.items():
            if place != home:
                raise ValueError(f"{name} is on {place} but {first} is on {home}; a call needs one device")
        layouts = {name: layout for name, (_, layout) in places.items()}
        recipe = make_recipe(operation, settings, layouts, dict(zip(tensors, addresses, strict=True)))
        self.device = _device.open_device(_device.host_device if home == "cpu" else home)
        self.is_staged = self.device.name != home
        self.plan = cached_plan(self.device, recipe)
        self.layouts = list(layouts.values())
        self.written = [name in written for name in tensors]
        self.fields = [field for item in layouts.items() for field in (0, tensor_tail(*item))]
        self.pack = struct.Struct(f"P{_abi.TENSOR_TAIL.size}s" * len(tensors)).pack
        self.function = _abi.function("execute_backward" if self.plan.backward else "execute")

    def run(self, addresses: list[int], workspace: int, stream: int) -> None:
        fields = self.fields.copy()  # other threads may be making the same call
        fields[::2] = addresses
        plan = self.plan
        status = self.function(
            plan.handle, self.pack(*fields), len(addresses), workspace, plan.workspace_size, stream
        )
        if status:
            raise _abi.error(status)


_calls: dict[Hashable, _BoundCall] = {}
_MAX_CALLS = 4096


class _HostWorkspace(threading.local):
    """Kept between calls: malloc would give its pages back, and the faults can outlast the work."""

    LIMIT = 64 << 20
    memory = ctypes.create_string_buffer(0)

    def address(self, size: int) -> int:
        if len(self.memory) < size:
            self.memory = ctypes.create_string_buffer(size)
        return ctypes.addressof(self.memory)


_host_workspace = _HostWorkspace()


def execute(
    arrays: Arrays, operation: str, settings: Settings, tensors: Tensors, written: tuple[str, ...]
) -> None:
    """Runs an entry of OPERATIONS on the device and current stream of the first tensor."""
    like = next(iter(tensors.values()))
    if arrays.is_traced(like):
        arrays.dispatch(operation, settings, tensors, written)
    else:
        launch(arrays, operation, settings, tensors, written, like)


def launch(
    arrays: Arrays,
    operation: str,
    settings: Settings,
    tensors: Tensors,
    written: tuple[str, ...],
    like: object,
) -> None:
    try:
        addresses, signatures = arrays.inspect(tensors.values())
    except AttributeError:
        refuse_foreign(arrays, tensors)
        raise
    low_bits = 0
    for address in addresses:
        low_bits |= address
    misalignment = tuple(address & 15 for address in addresses) if low_bits & 15 else None
    key = (operation, _device.host_device, misalignment, *settings, *settings.values(), *tensors, *signatures)
    call = _calls.get(key)
    if call is None:
        if len(_calls) >= _MAX_CALLS:
            _calls.clear()
        call = _calls[key] = _BoundCall(arrays, operation, settings, tensors, written, addresses)

    size = call.plan.workspace_size
    if call.is_staged:
        with staged(call.device, addresses, call.layouts, call.written, size) as (moved, scratch):
            call.run(moved, scratch, 0)
        return
    if call.device.name == "cpu" and 0 < size <= _HostWorkspace.LIMIT:
        call.run(addresses, _host_workspace.address(size), 0)
        return
    _memory, workspace = arrays.workspace(like, size) if size else (None, 0)
    call.run(addresses, workspace, arrays.stream(like))
    if arrays.waits:
        _abi.call("stream_synchronize", call.device.handle, None)
