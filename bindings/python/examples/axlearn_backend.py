"""libfattn as an AXLearn-style attention backend, run at Llama 70B's head layout.

In AXLearn the class would derive from BaseFlashAttention and head the list BACKENDS["gpu"]. Here the bias is
already split into the parts that AXLearn's `split` gives.
"""

import sys
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

import fattn.jax


@dataclass(frozen=True)
class FattnBackend:
    softmax_scale: float = 1.0
    dropout_rate: float = 0.0
    causal: bool = True
    sliding_window_size: int | None = None

    def _options(self, batch: dict[str, Any]) -> dict[str, Any]:
        sinks = batch.get("logit_sink")
        return {
            "scale": self.softmax_scale,
            "causal": self.causal,
            "window": None if self.sliding_window_size is None else (self.sliding_window_size, 0),
            "segment_ids_q": batch.get("segment_ids"),
            "segment_ids_k": batch.get("segment_ids"),
            "bias": batch.get("explicit_bias"),
            "sinks": None if sinks is None else sinks.astype(jnp.float32),
            "dropout": self.dropout_rate,
            "rng_state": fattn.jax.random_state(batch["prng_key"]) if self.dropout_rate else None,
        }

    def is_supported(self, input_batch: dict[str, Any], kv_cache_type: type | None = None) -> bool:
        """Launches and compiles nothing. This backend is for training, so it leaves caches to the next."""
        q, k, v = (input_batch[name] for name in ("query", "key", "value"))
        return kv_cache_type is None and bool(
            fattn.jax.supported(q, k, v, backward=True, **self._options(input_batch))
        )

    def __call__(self, input_batch: dict[str, Any]) -> Any:
        q, k, v = (input_batch[name] for name in ("query", "key", "value"))
        return fattn.jax.attention(q, k, v, **self._options(input_batch))


def main() -> None:
    length, scale = 128, 128**-0.5
    keys = jax.random.split(jax.random.key(0), 3)
    q, k, v = (
        jax.random.normal(key, (1, length, heads, 128), jnp.bfloat16)
        for key, heads in zip(keys, (64, 8, 8), strict=True)
    )
    segments = (jnp.arange(length, dtype=jnp.int32) // 50)[None]
    backend = FattnBackend(softmax_scale=scale)
    batch = {"query": q, "key": k, "value": v, "segment_ids": segments}
    if not backend.is_supported(batch):
        sys.exit("the backend declined the batch")

    def ours(key: jax.Array) -> jax.Array:
        return jnp.square(backend(batch | {"key": key}).astype(jnp.float32)).sum()

    def stock(key: jax.Array) -> jax.Array:
        same_segment = segments[0, :, None] == segments[0]
        q32, k32, v32 = (x.astype(jnp.float32) for x in (q, key, v))
        return jnp.square(
            jax.nn.dot_product_attention(q32, k32, v32, mask=same_segment, is_causal=True)
        ).sum()

    found, expected = (jax.jit(jax.grad(loss))(k).astype(jnp.float32) for loss in (ours, stock))
    error = jnp.linalg.norm(found - expected) / jnp.linalg.norm(expected)
    print(f"{jax.default_backend()}: 64 query and 8 key heads; the key gradient is off by {error:.1e}")
    sys.exit(0 if error <= jnp.finfo(jnp.bfloat16).eps else "that is more than bf16's rounding")  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
