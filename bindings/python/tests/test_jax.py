"""fattn.jax against jax.nn.dot_product_attention in float32, on JAX's default backend."""

import functools
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec

import fattn.jax

ours = fattn.jax.dot_product_attention
random = np.random.default_rng(0)


def normal(*shape):
    return jnp.asarray(random.normal(size=shape).astype(jnp.bfloat16))


def qkv(*batch, queries=9, keys=21):
    return normal(*batch, queries, 4, 64), normal(*batch, keys, 2, 64), normal(*batch, keys, 2, 64)


def stock(q, k, v, *more, **options):
    return jax.nn.dot_product_attention(*(x.astype(jnp.float32) for x in (q, k, v)), *more, **options)


def assert_close(found, expected):
    for pair in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        a, b = (np.asarray(x, np.float32) for x in pair)
        np.testing.assert_allclose(a, b, rtol=0, atol=2**-6 * np.abs(b).max(), equal_nan=False, strict=True)


def assert_same_gradients(found, expected, *inputs):
    dout = normal(*jax.eval_shape(expected, *inputs).shape)

    def with_gradients(function, *inputs):
        out, pull_back = jax.vjp(function, *inputs)
        return out, pull_back(dout.astype(out.dtype))

    assert_close(*(jax.jit(functools.partial(with_gradients, f))(*inputs) for f in (found, expected)))


def mesh(size, name):
    if jax.device_count() < size:
        pytest.skip(f"needs {size} devices")
    return jax.sharding.Mesh(jax.devices()[:size], name)


@pytest.mark.parametrize(
    "options",
    [
        {"is_causal": True, "scale": 0.2},
        {"local_window_size": 3},
        {"query_seq_lengths": np.int32([9, 4]), "key_value_seq_lengths": np.int32([6, 21])},
        {"mask": random.random((9, 21)) < 0.8},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options(options):
    assert_same_gradients(*(functools.partial(f, **options) for f in (ours, stock)), *qkv(2))


def test_eager_unbatched_call_with_residual():
    inputs = qkv()
    assert_close(ours(*inputs, return_residual=True), stock(*inputs, return_residual=True))


def test_bias_gradient_under_remat():
    assert_same_gradients(jax.checkpoint(ours), stock, *qkv(2), normal(1, 4, 9, 21))


def stock_with_sinks(q, k, v, sinks, mask=None):
    """A sink is one more key, with that score and no value."""
    k, v = (jnp.pad(x, ((0, 0), (0, 1), (0, 0), (0, 0))) for x in (k, v))
    bias = jnp.pad(sinks[:, None, None], ((0, 0), (0, 0), (k.shape[1] - 1, 0)))
    return stock(
        q, k, v, bias, None if mask is None else jnp.pad(mask, ((0, 0), (0, 1)), constant_values=True)
    )


def test_segments_and_sinks():
    ids = np.arange(21, dtype=np.int32) // 8
    assert_same_gradients(
        lambda q, k, v, sinks: ours(q, k, v, sinks=sinks, segment_ids=ids),
        functools.partial(stock_with_sinks, mask=ids[:, None] == ids),
        *qkv(1, queries=21),
        normal(4),
    )


def test_dropout():
    q, k, v = qkv(1)
    dropped = functools.partial(ours, dropout_rate=0.25, dropout_rng=jax.random.key(1))
    identity = jnp.broadcast_to(jnp.eye(21, 64, dtype=v.dtype)[:, None], v.shape)
    kept = dropped(q, k, identity) != 0
    assert 0.68 < kept[..., :21].mean() < 0.82
    assert (kept != (dropped(q, k, identity, dropout_rng=jax.random.key(2)) != 0)).any()

    def expected(q, k, v):
        weights = (stock(q, k, identity) * kept / 0.75)[..., :21]
        return jnp.einsum("bqhk,bkhd->bqhd", weights, jnp.repeat(v, 2, axis=2))

    assert_same_gradients(dropped, expected, q, k, v)


@pytest.mark.parametrize("bias", [(), (normal(4, 1, 21),)], ids=["folded", "looped"])
def test_vmap(bias):
    axes = (0, None, 1, *[None] * len(bias))
    inputs = qkv(3, 2)[0], qkv(2)[1], qkv(2, 3)[2], *bias
    assert_same_gradients(jax.vmap(ours, axes), jax.vmap(stock, axes), *inputs)


@pytest.mark.parametrize("size", [1, 2])
def test_shard_map_sums_a_replicated_gradient(size):
    rows = PartitionSpec("data")
    specs = {"in_specs": (rows, rows, rows, PartitionSpec()), "out_specs": rows}
    sharded = jax.shard_map(
        lambda q, k, v, sinks: ours(q, k, v, sinks=sinks), mesh=mesh(size, "data"), **specs
    )
    assert_same_gradients(sharded, stock_with_sinks, *qkv(2), normal(4))


@pytest.mark.parametrize(("ranks", "causal"), [(2, True), (4, True), (4, False)])
def test_ring(ranks, causal):
    order, tokens = fattn.jax.zigzag_order(48, ranks), PartitionSpec(None, "seq")
    ring = functools.partial(fattn.jax.ring_attention, axis_name="seq", causal=causal)
    sharded = jax.shard_map(ring, mesh=mesh(ranks, "seq"), in_specs=tokens, out_specs=tokens)
    assert_same_gradients(
        lambda *inputs: sharded(*(x[:, order] for x in inputs))[:, order.argsort()],
        functools.partial(stock, is_causal=causal),
        *qkv(2, queries=48, keys=48),
    )


def test_errors_carry_the_message():
    q, k, v = qkv(2)
    assert not fattn.jax.supported(q[:, :, :3], k, v)
    with pytest.raises(ValueError, match="heads"):
        ours(q[:, :, :3], k, v)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=r"(?i)v has shape"):
        ours(q, k, v[:, :20]).block_until_ready()


def test_dlpack_gives_back_jax_arrays():
    inputs = qkv(2)
    out = fattn.attention(*inputs)
    assert isinstance(out, jax.Array)
    assert_close(out, stock(*inputs))


def test_declared_abi_matches_the_header():
    source = Path(__file__).parent / "xla_layout.cpp"
    subprocess.run(
        ["c++", "-std=c++20", "-fsyntax-only", "-isystem", jax.ffi.include_dir(), source], check=True
    )
