"""Attention with its custom VJP, and the look-alike of jax.nn.dot_product_attention."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

from .. import _support
from .._options import AttentionOptions, split_options
from ._call import Arrays, call, devices, vary_together

if TYPE_CHECKING:
    from typing_extensions import Unpack


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _attend(settings: tuple[Any, ...], out_dtype: Any, inputs: Arrays) -> tuple[jax.Array, jax.Array]:
    results = call(dict(settings), inputs, ("out", "lse"), out_dtype)
    return results["out"], results["lse"]


def _forward(settings: tuple[Any, ...], out_dtype: Any, primals: dict[str, Any]) -> Any:
    inputs = {name: primal.value for name, primal in primals.items()}
    results = call(dict(settings), inputs, ("out", "lse"), out_dtype)
    # The name by which AXLearn's remat policies keep these.
    results = {name: checkpoint_name(array, "flash_residuals") for name, array in results.items()}
    # Held in the keys, which stay static. A bias gradient is as large as the bias, so it is made on demand.
    learned = {name: None for name in ("bias", "sinks") if name in primals and primals[name].perturbed}
    return (results["out"], results["lse"]), (inputs, results, learned)


def _backward(settings: tuple[Any, ...], out_dtype: Any, saved: Any, incoming: Any) -> Any:
    inputs, results, learned = saved
    dout, dlse = (None if isinstance(x, jax.custom_derivatives.SymbolicZero) else x for x in incoming)
    tensors = inputs | results | {"dout": jnp.zeros_like(results["out"]) if dout is None else dout}
    if dlse is not None:
        tensors["dlse"] = dlse
    found = call(dict(settings), tensors, tuple("d" + name for name in ("q", "k", "v", *learned)))
    return (
        {
            name: found["d" + name].astype(x.dtype) if "d" + name in found else None
            for name, x in inputs.items()
        },
    )


_attend.defvjp(_forward, _backward, symbolic_zeros=True)
_compiled = jax.jit(lambda *call: _attend(*call[:2], vary_together(call[2])), static_argnums=(0, 1))


def random_state(key: jax.Array) -> jax.Array:
    """The `rng_state` for a JAX random key."""
    return jax.random.bits(key, (4,), jnp.uint32)


def attention(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    *,
    out_dtype: Any = None,
    return_lse: bool = False,
    **options: Unpack[AttentionOptions],
) -> Any:
    """`fattn.attention` for JAX: it works under jit, grad, vmap, remat and shard_map.

    Options that are numbers must be static. Dropout needs `rng_state=random_state(key)`.
    """
    inputs = {"q": q, "k": k, "v": v}
    settings = split_options(options, inputs)
    for name in inputs.keys() & {"k_new", "v_new", "dropout_mask"}:
        raise NotImplementedError(f"{name} makes the call write to its arguments, which JAX does not allow")
    state = inputs.get("rng_state")
    if state is not None and (state.shape, state.dtype) != ((4,), jnp.uint32):
        raise ValueError(
            f"rng_state is {state.dtype}{list(state.shape)}; make it with fattn.jax.random_state"
        )
    out, lse = _compiled(tuple(settings.items()), jnp.dtype(out_dtype or q.dtype), inputs)
    return (out, lse) if return_lse else out


def supported(
    q: Any, k: Any, v: Any, *, backward: bool = False, **options: Unpack[AttentionOptions]
) -> _support.Support:
    """`fattn.supported` on JAX's default backend."""
    options.pop("rng_state", None)
    return _support.supported(q, k, v, device=next(iter(devices().values())), backward=backward, **options)


def dot_product_attention(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    bias: jax.Array | None = None,
    mask: jax.Array | None = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    query_seq_lengths: jax.Array | None = None,
    key_value_seq_lengths: jax.Array | None = None,
    local_window_size: int | tuple[int, int] | None = None,
    return_residual: bool = False,
    segment_ids: jax.Array | None = None,
    key_value_segment_ids: jax.Array | None = None,
    sinks: jax.Array | None = None,
    dropout_rate: float = 0.0,
    dropout_rng: jax.Array | None = None,
) -> Any:
    """As jax.nn.dot_product_attention, except that a query which sees no key gives 0, not the mean of V.

    Beyond it: a query sees the keys with its `segment_ids` entry (batch, seq), `sinks` (heads) join the
    softmax denominator, and `dropout_rate` drops weights by the key `dropout_rng`.
    """
    if bool(dropout_rate) and dropout_rng is None:
        raise ValueError(f"dropout_rate is {dropout_rate}, which needs a dropout_rng")
    if key_value_segment_ids is None:
        key_value_segment_ids = segment_ids
    if bias is not None and bias.dtype != query.dtype:
        bias = bias.astype(jnp.float32)

    def batched(array: Any, rank: int) -> Any:
        return None if array is None else jnp.asarray(array)[(None,) * (rank - jnp.ndim(array))]

    out, lse = attention(
        batched(query, 4),
        batched(key, 4),
        batched(value, 4),
        return_lse=True,
        bias=bias,
        mask=mask,
        scale=scale,
        causal=is_causal,
        top_left=True,
        window=(local_window_size,) * 2 if isinstance(local_window_size, int) else local_window_size,
        seqused_q=batched(query_seq_lengths, 1),
        seqused_k=batched(key_value_seq_lengths, 1),
        segment_ids_q=batched(segment_ids, 2),
        segment_ids_k=batched(key_value_segment_ids, 2),
        sinks=None if sinks is None else sinks.astype(jnp.float32),
        dropout=dropout_rate,
        rng_state=random_state(dropout_rng) if dropout_rate and dropout_rng is not None else None,
    )
    out = out.reshape(*query.shape[:-1], value.shape[-1])
    if not return_residual:
        return out
    return out, jax.lax.stop_gradient(lse.mT.reshape(query.shape[:-1]).astype(out.dtype))
