"""Arrays of any other library, read through DLPack."""

import ctypes
import math
import sys
from collections.abc import Hashable, Iterable, Sequence
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from typing import Any

import numpy as np

from ._arrays import NUMPY, Arrays
from ._plan import Layout


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

# By DLDeviceType; 3 and 11 are pinned host memory.
_DEVICES = {1: "cpu", 2: "cuda:{}", 3: "cpu", 10: "hip:{}", 11: "cpu"}
# By DLDataTypeCode.
_DTYPES = {
    0: "int{}",
    1: "uint{}",
    2: "float{}",
    4: "bfloat{}",
    6: "bool",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
}


def _export(array: Any) -> tuple[int, tuple[str, Layout]]:
    """With no stream named, the producer orders its work before the default stream, which we then use."""
    if isinstance(array, np.ndarray):  # a result of ours; older NumPy cannot export bf16
        return array.ctypes.data, NUMPY.locate("a NumPy array", array, False)
    capsule = array.__dlpack__()
    tensor = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    if tensor.device_type not in _DEVICES:
        raise ValueError(f"DLPack device type {tensor.device_type} is neither ROCm, CUDA nor the CPU")
    shape = tuple(tensor.shape[: tensor.rank])
    dense = (math.prod(shape[axis + 1 :]) for axis in range(tensor.rank))
    strides = tuple(tensor.strides[: tensor.rank] if tensor.strides else dense)
    dtype = _DTYPES.get(tensor.code, f"DLPack code {tensor.code}").format(tensor.bits)
    device = _DEVICES[tensor.device_type].format(tensor.device_id)
    return (tensor.data or 0) + tensor.byte_offset, (device, Layout(dtype, shape, strides))


class DLPackArrays(Arrays):
    kind = "a DLPack array"
    # DLPack cannot tell which stream will read the results.
    waits = True

    def owns(self, array: object) -> bool:
        return hasattr(array, "__dlpack__")

    def shape(self, array: Any) -> Any:
        return _export(array)[1][1].shape

    def inspect(self, arrays: Iterable[Any]) -> tuple[list[int], list[Hashable]]:
        exported = [_export(array) for array in arrays]
        return [address for address, _ in exported], [place for _, place in exported]

    def locate(self, name: str, array: Any, written: bool) -> tuple[str, Layout]:
        return _export(array)[1]

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        if hasattr(like, "__array_namespace__"):
            space = like.__array_namespace__()
            return space.empty(
                shape, dtype=getattr(space, dtype) if dtype else like.dtype, device=like.device
            )
        device, layout = _export(like)[1]
        if device == "cpu":
            return np.empty(shape, dtype or layout.dtype)
        # CuPy has no __array_namespace__, and allocates on its current device.
        return sys.modules[type(like).__module__.partition(".")[0]].empty(shape, dtype or layout.dtype)

    def random_state(self, like: Any) -> Any:
        raise TypeError("dropout on DLPack arrays needs rng_state: an int64 seed and offset on their device")


DLPACK = DLPackArrays()
