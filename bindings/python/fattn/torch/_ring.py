"""Context parallelism on torch.distributed: queries stay put while keys and values go round the ranks."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .._attention import attention, attention_backward
from .._merge import merge
from .._zigzag import half_of

_ALL = slice(None)


def _pass_on(tensors: list[Tensor], group: Any) -> Callable[[], list[Tensor]]:
    """Starts sending to the next rank. Calling the result waits for what the previous rank sent."""
    rank, size = dist.get_rank(group), dist.get_world_size(group)
    if size == 1:
        return lambda: tensors
    after, before = (dist.get_global_rank(group, (rank + step) % size) for step in (1, -1))
    received = [torch.empty_like(tensor) for tensor in tensors]
    sends = [dist.P2POp(dist.isend, tensor, after, group) for tensor in tensors]
    receives = [dist.P2POp(dist.irecv, tensor, before, group) for tensor in received]
    requests = dist.batch_isend_irecv(sends + receives)

    def wait() -> list[Tensor]:
        for request in requests:
            request.wait()
        return received

    return wait


def _blocks(k: Tensor, v: Tensor, causal: bool, group: Any) -> Iterator[tuple[slice, slice, Tensor, Tensor]]:
    """Each rank's keys and values in turn, this rank's first, with the queries and keys that meet.

    In zigzag order, all our queries see the first half of a lower rank's keys, and the second half of our
    queries sees all of a higher rank's. The next block travels while the caller works on this one.
    """
    rank, size = dist.get_rank(group), dist.get_world_size(group)
    half = half_of(k.shape[1]) if causal else 0
    k, v = k.contiguous(), v.contiguous()
    for step in range(size):
        arrival = _pass_on([k, v], group) if step + 1 < size else None
        queries = slice(half, None) if causal and step > rank else _ALL
        keys = slice(half) if causal and 0 < step <= rank else _ALL
        yield queries, keys, k[:, keys], v[:, keys]
        if arrival is not None:
            k, v = arrival()


class _Ring(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, causal: bool, group: Any, options: Any) -> Tensor:
        for step, (rows, _, keys, values) in enumerate(_blocks(k, v, causal, group)):
            part, part_lse = attention(
                q[:, rows],
                keys,
                values,
                causal=causal and step == 0,
                out_dtype="float32",
                return_lse=True,
                **options,
            )
            if step == 0:
                out, lse = part, part_lse
            else:
                parts = torch.stack((out[:, rows], part)), torch.stack((lse[..., rows], part_lse))
                out[:, rows], lse[..., rows] = merge(*parts)
        result: Tensor = out.to(q.dtype)
        ctx.save_for_backward(q, k, v, result, lse)
        ctx.arguments = causal, group, options
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, dout: Tensor) -> Any:
        q, k, v, out, lse = ctx.saved_tensors
        causal, group, options = ctx.arguments
        dout = dout.contiguous()
        dq, dk, dv = (tensor.new_zeros(tensor.shape, dtype=torch.float32) for tensor in (q, k, v))
        # The sums for dk and dv follow their keys, and one last step brings them home.
        arrival = None
        for step, (rows, columns, keys, values) in enumerate(_blocks(k, v, causal, group)):
            block = dout[:, rows], q[:, rows], keys, values, out[:, rows], lse[..., rows]
            part = attention_backward(*block, causal=causal and step == 0, **options)
            if arrival is not None:
                dk, dv = arrival()
            dq[:, rows] += part.dq
            dk[:, columns] += part.dk
            dv[:, columns] += part.dv
            arrival = _pass_on([dk, dv], group)
        assert arrival is not None
        return dq, *arrival(), None, None, None


def ring_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    softcap: float | None = None,
    deterministic: bool = False,
    group: dist.ProcessGroup | None = None,
) -> Tensor:
    """Differentiable attention over a sequence that is sharded evenly across the ranks of `group`.

    Each rank passes its (batch, seq / ranks, heads, dim) shards and gets its shard of the output. With
    `causal`, the tokens must have been put in `zigzag_order` before sharding.
    """
    if causal and q.shape[1] != k.shape[1]:
        raise ValueError(f"q has {q.shape[1]} tokens and k {k.shape[1]}; causal shards need as many of each")
    options = {"scale": scale, "softcap": softcap, "deterministic": deterministic}
    result: Tensor = _Ring.apply(q, k, v, causal, group or dist.group.WORLD, options)  # type: ignore[no-untyped-call]
    return result
