"""Times the norms and rotary on a GPU, beside a copy of the same bytes and torch.compile's fused kernel.

Forward adds a residual and returns the sum too; backward takes the gradients of both results. So each pass
moves four bf16 tensors of rows. A time is the median over replays of a graph of calls that rotate among
inputs. Each hidden size compiles in a process of its own; the processes then take turns on the GPU.
"""

import argparse
import itertools
import multiprocessing
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

import fattn
from fattn._execute import execute
from fattn._torch_arrays import TORCH

EPSILON = 1e-6
ROTATED_BYTES = 2**30  # far more than any last-level cache
CALLS = 256

Contender = Callable[[torch.Tensor], object]


def microseconds(contender: Contender, inputs: torch.Tensor) -> float:
    """`inputs` holds the sets to rotate among. Results are kept, so that the outputs rotate too."""
    contender(inputs[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        graph.capture_begin()
        results = [contender(each) for each in inputs]
        graph.capture_end()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(10)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    times = [start.elapsed_time(end) for start, end in itertools.pairwise(events)]
    return float(1000 * statistics.median(times) / len(results))


def copy_microseconds(inputs: torch.Tensor) -> float:
    """The faster of the driver's copy and a kernel that only flips signs."""
    return min(microseconds(move, inputs) for move in (torch.clone, torch.neg))


def after_another(contender: Contender) -> Contender:
    """Puts a tiny kernel before each call, so that one launch of ours cannot overlap the next."""
    counter = torch.zeros(1, device="cuda")
    return lambda rows: (counter.add_(1), contender(rows))


class Workload:
    """Each contender takes three tensors of rows, stacked."""

    def __init__(self, hidden: int, rms: bool) -> None:
        self.hidden, self.rms = hidden, rms
        self.weight, bias = self.random(2, hidden)
        self.bias = None if rms else bias
        self.compiled = torch.compile(self.plain, dynamic=False)

    @staticmethod
    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=torch.bfloat16, device="cuda")

    def inputs(self, rows: int) -> torch.Tensor:
        sets = min(max(ROTATED_BYTES // (8 * rows * self.hidden), 2), CALLS)
        return self.random(sets, 3, rows, self.hidden)

    def plain(self, x: torch.Tensor, residual: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        r = x + residual
        if self.rms:
            return functional.rms_norm(r, (self.hidden,), self.weight, EPSILON), r
        return functional.layer_norm(r, (self.hidden,), self.weight, self.bias, EPSILON), r

    def theirs(self, rows: torch.Tensor) -> Any:
        return self.compiled(rows[0], rows[1])

    def forward(self, rows: torch.Tensor) -> Any:
        return fattn.layer_norm(
            rows[0], self.weight, self.bias, rows[1], eps=EPSILON, prenorm=True, is_rms_norm=self.rms
        )

    def backward(self, rows: torch.Tensor) -> dict[str, torch.Tensor]:
        """The call that autograd makes, without autograd."""
        read = {"residual_out": rows[0], "dout": rows[1], "dresidual_out": rows[2], "weight": self.weight}
        written = {"dx": torch.empty_like(rows[0]), "dweight": torch.empty_like(self.weight)}
        if not self.rms:
            written["dbias"] = torch.empty_like(self.weight)
        settings = {"rms": self.rms, "eps": EPSILON, "zero_centered": False, "dropout": 0.0}
        execute(TORCH, "norm", settings, read | written, tuple(written))
        return written

    def prepare(self, row_counts: list[int]) -> None:
        for count in row_counts:
            rows = self.random(3, count, self.hidden)
            torch.testing.assert_close(self.forward(rows), self.theirs(rows), rtol=0.02, atol=0.06)
            self.backward(rows)

    def measure(self, row_counts: list[int]) -> Iterator[str]:
        for count in row_counts:
            inputs = self.inputs(count)
            copy = copy_microseconds(inputs[:, :2])
            theirs, forward, backward = (
                microseconds(run, inputs) for run in (self.theirs, self.forward, self.backward)
            )
            mixed = microseconds(after_another(self.theirs), inputs) / microseconds(
                after_another(self.forward), inputs
            )
            yield (
                f"{'RMSNorm' if self.rms else 'LayerNorm':10}{self.hidden:7}{count:7}{copy:9.2f}{theirs:9.2f}"
                f"{forward:9.2f}{copy / forward:8.0%}{theirs / forward:10.2f}x{mixed:7.2f}x"
                f"{backward:10.2f}{copy / backward:8.0%}"
            )


def work(workload: tuple[int, bool], row_counts: list[int], turn: int, barrier: Any) -> None:
    try:
        timed = Workload(*workload)
        timed.prepare(row_counts)
        for current in range(barrier.parties):
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            barrier.wait()
            if current == turn:
                print(*timed.measure(row_counts), sep="\n", flush=True)
        barrier.wait()
    except BaseException:
        barrier.abort()
        raise


def measure_rotary(heads: int, head_dim: int) -> str:
    inputs = Workload.random(4, 4, 4096, heads, head_dim)
    cos, sin = Workload.random(2, 4096, head_dim // 2)
    copy, ours = copy_microseconds(inputs), microseconds(lambda x: fattn.apply_rotary(x, cos, sin), inputs)
    return (
        f"rotary of {tuple(inputs.shape[1:])}: copy {copy:.1f}, rotary {ours:.1f}, {copy / ours:.0%} of copy"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hidden", type=int, nargs="+", default=[384, 768, 1024, 2048, 4096, 5120, 8192])
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 64, 1024, 32768])
    options = parser.parse_args()
    workloads = [(hidden, rms) for rms in (False, True) for hidden in options.hidden]
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(len(workloads))
    workers = [
        context.Process(target=work, args=(workload, options.rows, turn, barrier))
        for turn, workload in enumerate(workloads)
    ]
    for worker in workers:
        worker.start()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}; times in microseconds")
    print(
        "norm       hidden   rows     copy  compile  forward of copy of compile   mixed  backward of copy",
        flush=True,
    )
    for worker in workers:
        worker.join()
    for heads, head_dim in ((32, 128), (16, 80), (16, 72)):
        print(measure_rotary(heads, head_dim))
    raise SystemExit(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    main()
