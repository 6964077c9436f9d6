"""Host time of one attention call on a GPU, libfattn beside PyTorch's SDPA. The tensors are tiny."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import torch

import fattn.torch


def microseconds(call: Callable[[], object]) -> float:
    """The median of 15 bursts, each too short to fill the launch queue."""
    bursts = []
    for _ in range(16):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(100):
            call()
        bursts.append((time.perf_counter() - start) * 1e4)
    return statistics.median(bursts[1:])


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("this needs a GPU that PyTorch can see")
    attentions: dict[str, tuple[Callable[..., torch.Tensor], tuple[int, ...]]] = {
        "PyTorch SDPA": (
            partial(torch.nn.functional.scaled_dot_product_attention, is_causal=True),
            (1, 4, 128, 64),
        ),
        "fattn.attention": (partial(fattn.attention, causal=True), (1, 128, 4, 64)),
        "fattn.torch SDPA": (
            partial(fattn.torch.scaled_dot_product_attention, is_causal=True),
            (1, 4, 128, 64),
        ),
    }
    print(f"{torch.cuda.get_device_name():24} forward us   with gradients us")
    for name, (attention, shape) in attentions.items():
        q, k, v, dout = torch.randn(4, *shape, device="cuda", dtype=torch.bfloat16)
        forward = microseconds(partial(attention, q, k, v))
        leaves = [tensor.clone().requires_grad_() for tensor in (q, k, v)]
        both = microseconds(lambda: torch.autograd.grad(attention(*leaves), leaves, dout))  # noqa: B023
        print(f"{name:24} {forward:10.1f} {both:19.1f}")


if __name__ == "__main__":
    main()
