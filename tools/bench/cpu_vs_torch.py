"""Times the CPU device beside PyTorch's scaled_dot_product_attention, on the same cores and the same values.

Both use the CPUs of the affinity mask. With one CPU (`taskset -c 0`) the clock is CPU time, which a busy
machine disturbs less. The two alternate, and the shortest run of each counts.
"""

import argparse
import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence

import fattn

Run = Callable[[], torch.Tensor]


@dataclass(frozen=True)
class Workload:
    name: str
    lengths: list[int]
    heads: int
    kv_heads: int
    dim: int
    causal: bool = False
    window: int | None = None
    decode: bool = False
    backward: bool = False


def log_uniform(count: int, least: int, most: int, seed: int) -> list[int]:
    draws = random.Random(seed)
    return [round(least * (most / least) ** draws.random()) for _ in range(count)]


# The embed rows are those of the GPU benchmark with fewer sequences, and shorter ones in the last two.
WORKLOADS = [
    Workload("dense-d32-128", [128] * 16, 12, 12, 32),
    Workload("dense-d64-512", [512] * 2, 16, 16, 64),
    Workload("dense-d64-2k", [2048], 8, 8, 64),
    Workload("dense-d128-2k", [2048], 4, 4, 128),
    Workload("dense-d128-2k-causal", [2048], 8, 2, 128, causal=True),
    Workload("dense-d256-1k-causal", [1024], 4, 4, 256, causal=True),
    Workload("embed-minilm", log_uniform(64, 8, 256, 2), 12, 12, 32),
    Workload("embed-bge-large", log_uniform(16, 8, 512, 3), 16, 16, 64),
    Workload("embed-qwen3", log_uniform(8, 16, 1024, 4), 16, 8, 128, causal=True),
    Workload("embed-modernbert-local", log_uniform(4, 64, 1024, 5), 12, 12, 64, window=64),
    Workload("decode-gqa-4k", [4096] * 4, 32, 8, 128, decode=True),
    Workload("decode-mha-2k", [2048] * 2, 32, 32, 128, decode=True),
    Workload("decode-mqa-32k", [32768], 8, 1, 128, decode=True),
    Workload("train-d64-1k", [1024], 8, 8, 64, backward=True),
    Workload("train-d128-2k-causal", [2048], 4, 1, 128, causal=True, backward=True),
]


def padding_mask(work: Workload) -> torch.Tensor | None:
    """The least that PyTorch needs. Under a causal mask, padding on the right is already hidden."""
    if work.causal or min(work.lengths) == max(work.lengths):
        return None
    positions = torch.arange(max(work.lengths))
    mask = (positions < torch.tensor(work.lengths)[:, None])[:, None, None, :]
    return mask if work.window is None else mask & ((positions[:, None] - positions).abs() <= work.window)


def prepare(work: Workload, dtype: torch.dtype) -> tuple[Run, Run]:
    """libfattn's run and PyTorch's, checked against each other. PyTorch gets its best layout, heads first."""
    query_lengths = [1] * len(work.lengths) if work.decode else work.lengths
    sides = (query_lengths, work.heads), (work.lengths, work.kv_heads), (work.lengths, work.kv_heads)
    packed = [torch.randn(sum(lengths), heads, work.dim).to(dtype) for lengths, heads in sides]
    padded = [
        pad_sequence(list(rows.split(lengths)), batch_first=True).transpose(1, 2).contiguous()
        for rows, (lengths, _) in zip(packed, sides, strict=True)
    ]
    for tensor in padded:
        tensor.requires_grad_(work.backward)
    mask, longest = padding_mask(work), max(work.lengths)

    options: dict[str, Any] = {"causal": work.causal}
    if work.window is not None:
        options["window"] = (work.window, work.window)
    inputs = [tensor.transpose(1, 2) for tensor in padded]
    if min(work.lengths) < longest:
        starts = torch.tensor([0, *work.lengths]).cumsum(0).int()
        options |= {
            "cu_seqlens_q": starts,
            "cu_seqlens_k": starts,
            "max_seqlen_q": longest,
            "max_seqlen_k": longest,
        }
        inputs = packed

    def ours() -> torch.Tensor:
        out: torch.Tensor = fattn.attention(*inputs, **options)
        return out

    def theirs() -> torch.Tensor:
        q, k, v = padded
        return scaled_dot_product_attention(q, k, v, mask, is_causal=work.causal, enable_gqa=True).transpose(
            1, 2
        )

    def with_gradients(forward: Run) -> Run:
        dout = packed[0].view(len(work.lengths), -1, work.heads, work.dim)
        return lambda: torch.autograd.grad(forward(), padded, dout)[0].transpose(1, 2)

    runs = (with_gradients(ours), with_gradients(theirs)) if work.backward else (ours, theirs)
    expected = torch.cat([rows[:length] for rows, length in zip(runs[1](), query_lengths, strict=True)])
    tolerance = 1e-4 if dtype == torch.float32 else 5e-2
    torch.testing.assert_close(runs[0]().reshape(expected.shape), expected, atol=tolerance, rtol=tolerance)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="run only the rows whose names hold one of these")
    parser.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], default="float32")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    clock = time.process_time if threads == 1 else time.perf_counter

    def milliseconds(run: Run) -> float:
        time.sleep(0.02)  # lets the other's idle threads stop spinning
        start = clock()
        run()
        return (clock() - start) * 1e3

    print(f"{arguments.dtype}, {threads} threads, PyTorch {torch.__version__}\n")
    print("| Workload | libfattn, ms | PyTorch, ms | Speed-up |\n|---|--:|--:|--:|")
    for work in WORKLOADS:
        if any(part in work.name for part in arguments.filters or [""]):
            runs = prepare(work, getattr(torch, arguments.dtype))
            rounds = [[milliseconds(run) for run in runs] for _ in range(arguments.repeats)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            print(f"| {work.name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
