"""Models the forward pass of flash-attn's Triton AMD backend, which is given by path.

    tools/simulate --sample gfx1100 python tools/bench/triton_peer.py PACKAGE OPTION...

PACKAGE is the folder flash_attn_triton_amd. Its own wrapper picks the tiles, and Triton 3.6 compiles and
specialises the kernel as it would on a card: only Triton's driver is replaced. Needs triton and torch.
"""

import argparse
import ctypes
import importlib
import itertools
import math
import os
import sys
import types
from pathlib import Path
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget

SCALARS = {"i1": ctypes.c_bool, "i32": ctypes.c_int32, "i64": ctypes.c_int64, "fp32": ctypes.c_float}
HIP = ctypes.CDLL("libamdhip64.so")


def call(name: str, *arguments: object) -> None:
    if status := getattr(HIP, name)(*arguments):
        raise RuntimeError(f"{name} failed with HIP error {status}")


def create(name: str, *arguments: object) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


class DeviceTensor(torch.Tensor):
    is_cuda = True


def allocate(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    """Left unset: no branch of the kernel depends on the values."""
    size = math.prod(shape) * dtype.itemsize
    memory = (ctypes.c_char * size).from_address(create("hipMalloc", ctypes.c_size_t(size)).value or 0)
    return torch.frombuffer(memory, dtype=dtype).view(shape).as_subclass(DeviceTensor)


class Driver:
    """The part of Triton's driver interface that a launch uses."""

    def __init__(self, arch: str) -> None:
        self.target = GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
        self.utils = self
        self.milliseconds = 0.0

    def get_current_target(self) -> GPUTarget:
        return self.target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> None:
        return None

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {"max_shared_mem": 64 << 10}

    def load_binary(self, name: str, binary: bytes, *_: int) -> tuple[object, ...]:
        module = create("hipModuleLoadData", binary)
        return module, create("hipModuleGetFunction", module, name.encode()), 0, 0, 1024

    def launcher_cls(self, source: Any, metadata: Any) -> Any:
        def launch(x: int, y: int, z: int, stream: None, function: object, *rest: Any) -> None:
            values: list[Any] = [
                ctypes.c_void_p(value.data_ptr()) if kind.startswith("*") else SCALARS[kind](value)
                for kind, value in zip(source.signature.values(), rest[4:], strict=True)
                if kind != "constexpr"
            ]
            values += [ctypes.c_void_p(), ctypes.c_void_p()]  # Triton's two scratch buffers
            pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            threads = metadata.num_warps * self.target.warp_size
            start, stop, elapsed = create("hipEventCreate"), create("hipEventCreate"), ctypes.c_float()
            call("hipEventRecord", start, None)
            call(
                "hipModuleLaunchKernel",
                function,
                x,
                y,
                z,
                threads,
                1,
                1,
                metadata.shared,
                None,
                pointers,
                None,
            )
            call("hipEventRecord", stop, None)
            call("hipEventElapsedTime", ctypes.byref(elapsed), start, stop)
            self.milliseconds += elapsed.value

        return launch


def import_forward(folder: Path) -> Any:
    """Leaves out the package's __init__, which imports the backward and decode kernels too."""
    os.environ["FLASH_ATTENTION_TRITON_AMD_AUTOTUNE"] = "0"  # on RDNA it has one candidate either way
    package = sys.modules["peer"] = types.ModuleType("peer")
    package.__path__ = [str(folder)]
    return importlib.import_module("peer.fwd_prefill").attention_forward_prefill_triton_impl


def integers(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("package", type=Path)
    parser.add_argument("--heads", type=int, required=True)
    parser.add_argument("--kv-heads", type=int)
    parser.add_argument("--dim", type=int, required=True)
    parser.add_argument("--lengths", type=integers, required=True, help="of each sequence")
    parser.add_argument("--packed", action="store_true", help="implied by unequal lengths")
    parser.add_argument("--causal", action="store_true")
    parser.add_argument("--window", type=integers, default=[-1, -1], help="LEFT,RIGHT")
    parser.add_argument("--dtype", choices=["bfloat16", "float16"], default="bfloat16")
    options = parser.parse_args()

    driver = Driver(os.environ["FATTN_SIM_ARCH"].partition(":")[0])
    triton.runtime.driver.set_active(driver)
    torch.cuda.current_device = lambda: None  # type: ignore[assignment, return-value]

    lengths, heads, longest = options.lengths, options.heads, max(options.lengths)
    packed = options.packed or len(set(lengths)) > 1
    rows = [sum(lengths)] if packed else [len(lengths), longest]
    q, k, v, out = (
        allocate(getattr(torch, options.dtype), *rows, count, options.dim)
        for count in (heads, options.kv_heads or heads, options.kv_heads or heads, heads)
    )
    lse = allocate(torch.float32, *rows[:-1], heads, rows[-1])
    starts = None
    if packed:
        starts = allocate(torch.int32, len(lengths) + 1)
        starts.copy_(torch.tensor([0, *itertools.accumulate(lengths)]))
    unused = ["sd_mask", "alibi_slopes", "bias", "q_descale", "k_descale", "v_descale"]
    import_forward(options.package)(
        q,
        k,
        v,
        out,
        lse,
        sm_scale=options.dim**-0.5,
        causal=options.causal,
        window_size_left=options.window[0],
        window_size_right=options.window[1],
        layout="thd" if packed else "bshd",
        cu_seqlens_q=starts,
        cu_seqlens_k=starts,
        max_seqlens_q=longest,
        max_seqlens_k=longest,
        dropout_p=0.0,
        philox_seed=0,
        philox_offset=0,
        return_scores=False,
        use_exp2=True,
        **dict.fromkeys(unused),
    )
    print(f"{1e3 * driver.milliseconds:.1f} us modelled")


if __name__ == "__main__":
    main()
