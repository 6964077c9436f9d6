"""Context parallelism under shard_map: queries stay put while keys and values go round a mesh axis."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .._options import split_options
from .._zigzag import half_of
from ._call import Arrays, call, vary_together

_KEY_SIDE = ("k", "v", "dk", "dv")


class _Ring(NamedTuple):
    axis: Hashable
    causal: bool
    settings: tuple[Any, ...]

    @property
    def size(self) -> int:
        return jax.lax.axis_size(self.axis)

    def pass_on(self, arrays: Any) -> Any:
        following = [(rank, (rank + 1) % self.size) for rank in range(self.size)]
        return jax.lax.ppermute(arrays, self.axis, following)

    def block(self, step: int, inputs: Arrays, wanted: tuple[str, ...]) -> Arrays:
        """A pass against the keys that began `step` ranks back.

        In zigzag order, all our queries see the first half of a lower rank's keys, and the second half of our
        queries sees all of a higher rank's.
        """
        settings = dict(self.settings, causal=self.causal and step == 0)

        def run(inputs: Arrays) -> Arrays:
            return call(settings, inputs, wanted, jnp.float32)

        if not self.causal or step == 0:
            return run(inputs)
        from_lower = step <= jax.lax.axis_index(self.axis)
        results: Arrays = jax.lax.cond(from_lower, _on_half(run, True), _on_half(run, False), inputs)
        return results


def _on_half(run: Callable[[Arrays], Arrays], of_keys: bool) -> Callable[[Arrays], Arrays]:
    """`run` on the first half of the keys, or the second of the queries, its results padded to full size."""

    def halved(inputs: Arrays) -> Arrays:
        half = half_of(inputs["q"].shape[1])

        def cut(name: str, array: jax.Array) -> jax.Array:
            return jnp.split(array, 2, axis=2 if name == "lse" else 1)[0 if of_keys else 1]

        def padded(name: str, array: jax.Array) -> jax.Array:
            widths = [(0, 0)] * array.ndim
            widths[2 if name == "lse" else 1] = (0, half) if of_keys else (half, 0)
            return jnp.pad(array, widths, constant_values=-jnp.inf if name == "lse" else 0)

        def on_side(change: Callable[[str, jax.Array], jax.Array], arrays: Arrays) -> Arrays:
            return {
                name: change(name, x) if (name in _KEY_SIDE) == of_keys else x for name, x in arrays.items()
            }

        return on_side(padded, run(on_side(cut, inputs)))

    return halved


def _forward(ring: _Ring, inputs: Arrays) -> tuple[jax.Array, Arrays]:
    travelling = {name: inputs[name] for name in "kv"}
    first = ring.block(0, inputs, ("out", "lse"))
    out, lse = first["out"], first["lse"]
    for step in range(1, ring.size):
        travelling = ring.pass_on(travelling)
        part = ring.block(step, inputs | travelling, ("out", "lse"))
        # XLA fuses this merge with the padding. Every query sees a key at step 0, so `lse` is finite.
        out += jax.nn.sigmoid(part["lse"] - lse).mT[..., None] * (part["out"] - out)
        lse = jnp.logaddexp(lse, part["lse"])
    out = out.astype(inputs["q"].dtype)
    return out, inputs | {"out": out, "lse": lse}


def _backward(ring: _Ring, saved: Arrays, dout: jax.Array) -> tuple[Arrays]:
    travelling = {name: saved[name] for name in "kv"}
    sums = {name: jnp.zeros_like(saved[name], jnp.float32) for name in "qkv"}
    for step in range(ring.size):
        if step:
            travelling = ring.pass_on(travelling)
        part = ring.block(step, saved | travelling | {"dout": dout}, ("dq", "dk", "dv"))
        sums = {name: total + part["d" + name] for name, total in sums.items()}
        # The sums for dk and dv follow their keys, and the last step brings them home.
        sums |= ring.pass_on({name: sums[name] for name in "kv"})
    return ({name: total.astype(saved[name].dtype) for name, total in sums.items()},)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _attend(ring: _Ring, inputs: Arrays) -> jax.Array:
    return _forward(ring, inputs)[0]


_attend.defvjp(_forward, _backward)


def ring_attention(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    axis_name: Hashable,
    *,
    causal: bool = False,
    scale: float | None = None,
    softcap: float | None = None,
    deterministic: bool = False,
) -> jax.Array:
    """Inside shard_map, differentiable attention over a sequence that is sharded along `axis_name`.

    Takes and gives (batch, seq / ranks, heads, dim) shards. With `causal`, the tokens must have been put in
    `zigzag_order` before sharding.
    """
    if causal and q.shape[1] != k.shape[1]:
        raise ValueError(f"q has {q.shape[1]} tokens and k {k.shape[1]}; causal shards need as many of each")
    settings = split_options({"scale": scale, "softcap": softcap, "deterministic": deterministic}, {})
    return _attend(_Ring(axis_name, causal, tuple(settings.items())), vary_together({"q": q, "k": k, "v": v}))
