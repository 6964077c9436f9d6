"""PyTorch tensors as arrays. ROCm builds of PyTorch call their GPUs "cuda" too."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import torch

from ._arrays import Arrays, Tensors, dtype_name
from ._execute import launch
from ._plan import Layout, Settings

_PLATFORM = "hip" if torch.version.hip else "cuda"
_PLAIN = (torch.Tensor, torch.nn.Parameter)


def encode_settings(settings: Settings) -> tuple[str, list[float], list[Any]]:
    """As arguments of a custom op. Integers stay symbolic, so a changing length needs no new graph."""
    reals = [name for name in settings if isinstance(settings[name], float)]
    integers = [name for name in settings if name not in reals]
    names = " ".join(reals + integers)
    return names, [settings[name] for name in reals], [settings[name] for name in integers]


def decode_settings(names: str, reals: Sequence[float], integers: Sequence[int]) -> Settings:
    return dict(zip(names.split(), [*reals, *integers], strict=True))


@torch.library.custom_op("fattn::execute", mutates_args=["written"])
def _execute(
    operation: str,
    roles: str,
    read: Sequence[torch.Tensor],
    written: Sequence[torch.Tensor],
    names: str,
    reals: Sequence[float],
    integers: Sequence[int],
) -> None:
    """Any operation, for tracing. It returns nothing, so it needs no fake kernel of its own."""
    tensors = dict(zip(roles.split(), [*read, *written], strict=True))
    settings = decode_settings(names, reals, integers)
    launch(TORCH, operation, settings, tensors, tuple(tensors)[len(read) :], read[0])


class TorchArrays(Arrays):
    kind = "a torch.Tensor"

    def owns(self, array: object) -> bool:
        return isinstance(array, torch.Tensor)

    def is_traced(self, array: Any) -> bool:
        return torch.compiler.is_compiling() or type(array) not in _PLAIN

    def dispatch(
        self, operation: str, settings: Settings, tensors: Tensors, written: tuple[str, ...]
    ) -> None:
        inputs = {name: tensor for name, tensor in tensors.items() if name not in written}
        outputs = {name: tensor for name, tensor in tensors.items() if name in written}
        roles = " ".join([*inputs, *outputs])
        _execute(operation, roles, list(inputs.values()), list(outputs.values()), *encode_settings(settings))

    def workspace(self, like: Any, size: int) -> tuple[object, int]:
        memory = like.new_empty(size, dtype=torch.uint8)
        return memory, memory.data_ptr()

    def inspect(self, arrays: Iterable[Any]) -> tuple[list[int], list[Hashable]]:
        addresses: list[int] = []
        signatures: list[Hashable] = []
        for array in arrays:
            addresses.append(array.data_ptr())
            signatures += array.dtype, array.shape, array.stride(), array.get_device()
        return addresses, signatures

    def locate(self, name: str, array: Any, written: bool) -> tuple[str, Layout]:
        if not (array.is_cuda or array.is_cpu):
            raise ValueError(f"{name} is on {array.device}; fattn runs on ROCm and CUDA GPUs and the CPU")
        device = f"{_PLATFORM}:{array.get_device()}" if array.is_cuda else "cpu"
        return device, Layout(dtype_name(array.dtype), tuple(array.shape), array.stride())

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        return like.new_empty(shape) if dtype is None else like.new_empty(shape, dtype=getattr(torch, dtype))

    def empty_like(self, like: Any, same_order: bool) -> Any:
        return torch.empty_like(like) if same_order or like.is_contiguous() else like.new_empty(like.shape)

    def stream(self, like: Any) -> int:
        # torch.cuda.current_stream builds a Python object, which takes as long as the launch.
        return torch._C._cuda_getCurrentRawStream(like.get_device()) if like.is_cuda else 0

    def random_state(self, like: Any) -> Any:
        # Drawn on the device, so that manual_seed, checkpointing and graph replay all work unaided.
        return torch.randint(2**62, (2,), device=like.device)


TORCH = TorchArrays()
