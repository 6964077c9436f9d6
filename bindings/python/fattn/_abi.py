"""fattn.h in ctypes: its constants and prototypes, and its statuses as exceptions."""

import ctypes
import functools
import struct
from ctypes import c_char_p, c_float, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

NATIVE_FOLDER = Path(__file__).parent / "native"

# fattn_role by its lower-case name, which is also the keyword that carries such a tensor.
ROLES = {
    "q": 0,
    "k": 1,
    "v": 2,
    "out": 3,
    "lse": 4,
    "cu_seqlens_q": 5,
    "cu_seqlens_k": 6,
    "seqused_q": 7,
    "seqused_k": 8,
    "bias": 9,
    "mask": 10,
    "segment_ids_q": 11,
    "segment_ids_k": 12,
    "alibi_slopes": 13,
    "sinks": 14,
    "page_table": 20,
    "cache_batch_index": 21,
    "cache_leftpad": 22,
    "k_new": 23,
    "v_new": 24,
    "cu_seqlens_new": 25,
    "k_descale": 26,
    "v_descale": 27,
    "rotary_cos": 30,
    "rotary_sin": 31,
    "rotary_offsets": 32,
    "rng_state": 35,
    "dropout_mask": 37,
    "dout": 40,
    "dq": 41,
    "dk": 42,
    "dv": 43,
    "dlse": 44,
    "dbias": 45,
    "dsinks": 46,
    "out_parts": 50,
    "lse_parts": 51,
    "x": 60,
    "weight": 61,
    "residual": 62,
    "residual_out": 63,
    "row_scale": 64,
    "x1": 65,
    "weight1": 66,
    "bias1": 67,
    "out1": 68,
    "dropout_mask1": 69,
    "dx": 70,
    "dx1": 71,
    "dweight": 72,
    "dweight1": 73,
    "dbias1": 74,
    "dout1": 75,
    "dresidual": 76,
    "dresidual_out": 77,
}

# fattn_dtype and size in bytes, by the name that NumPy, PyTorch and JAX share.
DTYPES = {
    "float16": (1, 2),
    "bfloat16": (2, 2),
    "float32": (3, 4),
    "float8_e4m3fn": (4, 1),
    "float8_e4m3fnuz": (5, 1),
    "float8_e5m2": (6, 1),
    "int32": (7, 4),
    "int64": (8, 8),
    "bool": (9, 1),
}

MAX_RANK = 5
# A fattn_tensor after its data pointer: role, dtype, rank, shape, strides.
TENSOR_TAIL = struct.Struct(f"iiq{2 * MAX_RANK}q")

_EXCEPTIONS: dict[int, type[Exception]] = {1: ValueError, 2: NotImplementedError, 6: MemoryError}

library = ctypes.CDLL(str(NATIVE_FOLDER / "libfattn.so"))


def declare(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments
    return function


last_error = declare("fattn_last_error", c_char_p)
version = declare("fattn_version", c_char_p)
device_name = declare("fattn_device_name", c_char_p, c_void_p)
device_target = declare("fattn_device_target", c_char_p, c_void_p)
desc_destroy = declare("fattn_desc_destroy", None, c_void_p)
plan_destroy = declare("fattn_plan_destroy", None, c_void_p)
plan_describe = declare("fattn_plan_describe", c_char_p, c_void_p)
plan_workspace_size = declare("fattn_plan_workspace_size", c_size_t, c_void_p)
plan_backward_workspace_size = declare("fattn_plan_backward_workspace_size", c_size_t, c_void_p)

# The arguments of the functions that return a status, by name less "fattn_".
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "device_open": (c_char_p, c_void_p),
    "device_open_target": (c_char_p, c_void_p),
    "system_info": (c_void_p,),
    "add_compiler_folder": (c_char_p,),
    "malloc": (c_void_p, c_size_t, c_void_p),
    "free": (c_void_p, c_void_p),
    "copy_to_device": (c_void_p, c_void_p, c_void_p, c_size_t, c_void_p),
    "copy_to_host": (c_void_p, c_void_p, c_void_p, c_size_t, c_void_p),
    "stream_synchronize": (c_void_p, c_void_p),
    "desc_set_tensor": (c_void_p, c_int, c_int),
    "desc_set_aligned": (c_void_p, c_int),
    "desc_set_backward": (c_void_p, c_int),
    "desc_set_deterministic": (c_void_p, c_int),
    "desc_set_dropout": (c_void_p, c_float),
    "desc_set_rotary_interleaved": (c_void_p, c_int),
    "desc_set_portable": (c_void_p, c_int),
    "desc_set_candidate": (c_void_p, c_int32),
    "attention_create": (c_int, c_int64, c_int64, c_int64, c_void_p),
    "attention_set_bounds": (c_void_p, c_int64, c_int64, c_int64, c_int64),
    "attention_set_value_dim": (c_void_p, c_int64),
    "attention_set_scale": (c_void_p, c_float),
    "attention_set_causal": (c_void_p, c_int),
    "attention_set_top_left": (c_void_p, c_int),
    "attention_set_window": (c_void_p, c_int64, c_int64),
    "attention_set_chunk": (c_void_p, c_int64),
    "attention_set_softcap": (c_void_p, c_float),
    "attention_set_splits": (c_void_p, c_int32),
    "attention_set_batch_invariant": (c_void_p, c_int),
    "merge_create": (c_int, c_int64, c_void_p),
    "layer_norm_create": (c_int, c_int64, c_void_p),
    "rms_norm_create": (c_int, c_int64, c_void_p),
    "norm_set_epsilon": (c_void_p, c_float),
    "norm_set_zero_centered": (c_void_p, c_int),
    "rotary_create": (c_int, c_int64, c_void_p),
    "rotary_set_conjugate": (c_void_p, c_int),
    "supported": (c_void_p, c_void_p),
    "plan_create": (c_void_p, c_void_p, c_void_p),
    "execute": (c_void_p, c_char_p, c_size_t, c_void_p, c_size_t, c_void_p),
    "execute_backward": (c_void_p, c_char_p, c_size_t, c_void_p, c_size_t, c_void_p),
}


@functools.cache
def function(name: str) -> Any:
    return declare(f"fattn_{name}", c_int, *PROTOTYPES[name])


def error(status: int) -> Exception:
    """The exception for the calling thread's latest failure."""
    return _EXCEPTIONS.get(status, RuntimeError)(last_error().decode(errors="replace"))


def call(name: str, *arguments: Any) -> None:
    try:
        status = function(name)(*arguments)
    except ctypes.ArgumentError as cause:
        raise TypeError(f"fattn_{name} got {arguments}: {cause}") from None
    if status:
        raise error(status)


def create(name: str, *arguments: Any) -> int:
    """Calls a function whose last argument receives a pointer, and returns that."""
    pointer = c_void_p()
    call(name, *arguments, ctypes.byref(pointer))
    return pointer.value or 0
