"""What a call needs from an array library: addresses, layouts, new arrays and the current stream."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ._abi import DTYPES
from ._plan import Layout, Settings

Tensors = dict[str, Any]  # by role name


def dtype_name(dtype: object) -> str:
    """The name of a NumPy, PyTorch or JAX dtype or scalar type."""
    return str(np.dtype(dtype) if isinstance(dtype, type) else dtype).rpartition(".")[2]


def result_dtype(out_dtype: object) -> str | None:
    name = None if out_dtype is None else dtype_name(out_dtype)
    if name is not None and name not in DTYPES:
        raise TypeError(f"out_dtype is {name}; it can be the input's type or float32")
    return name


class Arrays:
    """NumPy's answers. The other libraries override them."""

    kind = "a NumPy array"
    waits = False  # whether a call must finish before it returns

    def owns(self, array: object) -> bool:
        return isinstance(array, np.ndarray)

    def is_traced(self, array: Any) -> bool:
        """Whether the array may have no memory, so that work on it must go through `dispatch`."""
        return False

    def dispatch(
        self, operation: str, settings: Settings, tensors: Tensors, written: tuple[str, ...]
    ) -> None:
        raise NotImplementedError

    def shape(self, array: Any) -> Any:
        return array.shape

    def workspace(self, like: Any, size: int) -> tuple[object, int]:
        """Memory on the device of `like`, to be held until the work is queued, and its address."""
        memory = self.empty(like, (size,), "uint8")
        return memory, self.inspect([memory])[0][0]

    def inspect(self, arrays: Iterable[Any]) -> tuple[list[int], list[Hashable]]:
        """The address of each array, and values that change whenever `locate` would. Runs on every call."""
        return (
            [array.ctypes.data for array in arrays],
            [(array.dtype, array.shape, array.strides, array.flags.writeable) for array in arrays],
        )

    def locate(self, name: str, array: Any, written: bool) -> tuple[str, Layout]:
        """The device that holds the array, and its layout."""
        if written and not array.flags.writeable:
            raise ValueError(f"{name} is read-only, but this call writes to it")
        if any(stride % array.itemsize for stride in array.strides):
            raise ValueError(f"{name} has byte strides {array.strides}, which split its elements; copy it")
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return "cpu", Layout(str(array.dtype), array.shape, strides)

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        """A new dense array on the device of `like`, by default of its type."""
        return np.empty(shape, dtype or like.dtype)

    def empty_like(self, like: Any, same_order: bool) -> Any:
        """`same_order` asks for the axes in the memory order of `like`, where the library can do that."""
        return self.empty(like, self.shape(like))

    def stream(self, like: Any) -> int:
        return 0

    def random_state(self, like: Any) -> Any:
        """A fresh seed and offset for dropout."""
        return np.random.default_rng().integers(2**62, size=2)


NUMPY = Arrays()


def is_torch(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def arrays_for(array: object) -> Arrays:
    if is_torch(array):
        # This form of import is the quickest to repeat, and torch.compile can trace it.
        import fattn._torch_arrays as torch_arrays

        return torch_arrays.TORCH
    if isinstance(array, np.ndarray):
        return NUMPY
    if hasattr(array, "__dlpack__"):
        from ._dlpack import DLPACK

        return DLPACK
    raise TypeError(f"expected a NumPy, PyTorch or DLPack array, not {type(array).__name__}")


def refuse_foreign(arrays: Arrays, tensors: Tensors) -> None:
    for name, array in tensors.items():
        if not arrays.owns(array):
            raise TypeError(f"{name} must be {arrays.kind} too, not {type(array).__name__}") from None
