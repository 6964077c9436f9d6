"""One pass of attention as an XLA custom call: planned while tracing, executed by xla/handler.cpp."""

import ctypes
import functools
import hashlib
from ctypes import c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import _abi, _device
from .._plan import Layout, Layouts, Plan, Settings, cached_plan, make_recipe, tensor_tail
from .._support import dense_layout

Arrays = dict[str, jax.Array]  # by role name

_handler = ctypes.CDLL(str(_abi.NATIVE_FOLDER / "libfattn_xla.so"))
_handler.fattn_xla_register.argtypes = (c_int64, c_int32, c_void_p, c_int, c_size_t, c_char_p, c_size_t)
_handler.fattn_xla_register.restype = None
jax.ffi.register_ffi_target("fattn", jax.ffi.pycapsule(_handler.fattn_xla_cpu), platform="cpu")
for _platform in ("CUDA", "ROCM"):
    jax.ffi.register_ffi_target("fattn", jax.ffi.pycapsule(_handler.fattn_xla_gpu), platform=_platform)

_CPU = -1
_registered: set[Plan] = set()  # the handler keeps their addresses

# The roles whose first axis is the batch, so that a mapped axis can be folded into it.
_BATCH_FIRST = frozenset(
    ("q", "k", "v", "out", "lse", "dout", "dlse", "dq", "dk", "dv", "bias", "mask")
) | frozenset(f"{name}_{side}" for name in ("seqused", "segment_ids") for side in "qk")


@functools.cache
def devices() -> dict[int, str]:
    """The devices of JAX's default backend, by the ordinal that the handler sees."""
    if jax.default_backend() == "cpu":
        return {_CPU: "cpu"}
    local = jax.local_devices()
    platform = "hip" if "rocm" in local[0].client.platform_version.lower() else "cuda"
    return {device.local_hardware_id: f"{platform}:{device.local_hardware_id}" for device in local}


def _register(settings: Settings, layouts: Layouts) -> tuple[int, int]:
    """Plans for every device. Gives the workspace size and a key that is the same in every process."""
    recipe = make_recipe("attention", settings, layouts, {})
    tensors = b"".join(bytes(8) + tensor_tail(name, layout) for name, layout in layouts.items())
    plans = {ordinal: cached_plan(_device.open_device(name), recipe) for ordinal, name in devices().items()}
    size = max(plan.workspace_size for plan in plans.values())
    key = int.from_bytes(hashlib.sha256(repr((recipe, size)).encode() + tensors).digest()[:7], "little")
    for ordinal, plan in plans.items():
        _registered.add(plan)
        _handler.fattn_xla_register(key, ordinal, plan.handle, plan.backward, size, tensors, len(layouts))
    return size, key


def _results(inputs: Arrays, wanted: tuple[str, ...], out_dtype: Any) -> dict[str, jax.ShapeDtypeStruct]:
    q = inputs["q"].shape
    known = {
        "out": ((*q[:-1], *inputs["v"].shape[-1:]), out_dtype),
        "lse": ((*q[:-3], *q[-2:-1], *q[-3:-2]), jnp.float32),
    }
    for name, array in inputs.items():
        known["d" + name] = array.shape, jnp.float32 if name == "bias" else array.dtype
    return {name: jax.ShapeDtypeStruct(*known[name]) for name in wanted}


def call(settings: Settings, inputs: Arrays, wanted: tuple[str, ...], out_dtype: Any = None) -> Arrays:
    """The wanted results of a forward pass, or of a backward one if the inputs have "dout"."""

    @jax.custom_batching.custom_vmap
    def run(inputs: Arrays) -> Arrays:
        results = _results(inputs, wanted, out_dtype)
        layouts = {name: dense_layout(array) for name, array in (inputs | results).items()}
        if "rng_state" in layouts:
            layouts["rng_state"] = Layout("int64", (2,), (1,))  # JAX has 64-bit integers only on request
        size, key = _register(settings, layouts)
        # In rows, because an axis of XLA's must fit 32 bits.
        workspace = jax.ShapeDtypeStruct((size // 256 + 1, 256), jnp.uint8)
        outputs = jax.ffi.ffi_call("fattn", [*results.values(), workspace])(
            *inputs.values(), key=np.int64(key)
        )
        return _vary_as(dict(zip(wanted, outputs[:-1], strict=True)), inputs)

    @run.def_vmap
    def run_mapped(count: int, mapped: list[dict[str, bool]], inputs: Arrays) -> Any:
        moving = {name: array for name, array in inputs.items() if mapped[0][name]}
        batch = inputs["q"].shape[mapped[0]["q"]]
        if _BATCH_FIRST.issuperset([*inputs, *wanted]):
            folded = {
                name: _fold(name, array, name in moving, count, batch) for name, array in inputs.items()
            }
            results = call(settings, folded, wanted, out_dtype)
            results = {name: array.reshape(count, batch, *array.shape[1:]) for name, array in results.items()}
        else:
            results = jax.lax.map(lambda one: call(settings, inputs | one, wanted, out_dtype), moving)
        return results, dict.fromkeys(results, True)

    outputs: Arrays = run(inputs)
    return outputs


def _fold(name: str, array: jax.Array, is_mapped: bool, count: int, batch: int) -> jax.Array:
    shape = array.shape[is_mapped:]
    if name in ("bias", "mask"):
        shape = (1,) * (4 - len(shape)) + shape
        if shape[0] == 1 and not is_mapped:
            return array
    stacked = array.reshape(count if is_mapped else 1, *shape)
    return jnp.broadcast_to(stacked, (count, batch, *shape[1:])).reshape(count * batch, *shape[1:])


def _vary_as(arrays: Arrays, others: Arrays) -> Arrays:
    """Under shard_map, marks the arrays as differing along every mesh axis that any of the others does.

    JAX takes a custom call's results for replicated. Its own way to say otherwise changes between releases;
    a select works in all, and XLA removes it.
    """
    never = functools.reduce(jnp.logical_or, [jnp.any(array.ravel()[:0]) for array in others.values()])
    return {name: jnp.where(never, array, array) for name, array in arrays.items()}


def vary_together(inputs: Arrays) -> Arrays:
    """Makes shard_map sum the gradient of an input that is replicated while others are not."""
    return _vary_as(inputs, inputs)
