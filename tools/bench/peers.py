"""Times libfattn on an NVIDIA GPU beside the attention kernels that PyTorch ships, and writes JSON.

A time is how long the GPU ran any kernel or memset of a call, by the profiler: the median of several calls on
normal random data, each after the L2 was filled with other data. Results are compared. Workloads compile in
processes of their own, which then take turns on the GPU. peers_report.py makes the tables and the chart.
"""

import argparse
import faulthandler
import json
import multiprocessing
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

import workloads
from contenders import Contenders
from workloads import Workload

CALLS = 7
MARKER = "bitwise_not"  # in the name of no attention kernel
Call = Callable[[], torch.Tensor]


def microseconds(calls: dict[str, Call]) -> dict[str, float]:
    # Reading evicts without leaving dirty lines for the next kernel to write back.
    evictor, marker = (torch.zeros(size, dtype=torch.int32, device="cuda") for size in (2**26, 1))
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        for call in calls.values():
            for _ in range(CALLS):
                marker.bitwise_not_()
                evictor.max()
                marker.bitwise_not_()
                call()
        torch.cuda.synchronize()
    events = [event for event in trace.events() if event.device_type.name == "CUDA"]
    busy: list[float] = []
    covered = 0.0
    for event in sorted(events, key=lambda event: event.time_range.start):
        if MARKER in event.name:
            busy.append(0)
        else:
            busy[-1] += max(event.time_range.end - max(event.time_range.start, covered), 0)
        covered = max(covered, event.time_range.end)
    busy = busy[1::2]
    assert len(busy) == CALLS * len(calls), "the profiler lost events"
    return {name: statistics.median(busy[CALLS * i : CALLS * (i + 1)]) for i, name in enumerate(calls)}


def prepare(workload: Workload, options: argparse.Namespace) -> dict[str, Call]:
    contenders = Contenders(workload)
    calls = {"libfattn": contenders.call(contenders.ours())}
    ours = calls["libfattn"]().flatten().float()
    others = {} if options.alone else contenders.peers()
    disagree = set()
    for name, make in (others | (contenders.variants() if workload in workloads.table() else {})).items():
        try:
            call = contenders.call(make())
            theirs = call().flatten().float()
        except RuntimeError as refusal:
            print(f"{workload.name}: no {name}: {refusal!s:.150}", file=sys.stderr)
            continue
        difference = float((ours - theirs).norm() / ours.norm())
        calls[name] = call
        if not workload.dropout and not difference < (0.1 if name == "fp8" else 0.02):
            print(f"{workload.name}: {name} differs from libfattn by {difference:.2g}", file=sys.stderr)
            disagree.add(name)
    # One peer may be at fault, and is timed all the same.
    if disagree - others.keys() or (disagree and disagree == others.keys() & calls.keys()):
        raise RuntimeError("the result is wrong")
    return calls


def ceilings() -> dict[str, Any]:
    matrix = torch.randn(8192, 8192, dtype=torch.bfloat16, device="cuda")
    data = torch.empty(2**30, dtype=torch.uint8, device="cuda")
    calls: dict[str, Call] = {"product": partial(torch.mm, matrix, matrix), "copy": data.clone}
    calls["product"]()
    times = microseconds(calls)
    return {
        "card": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "cudnn": torch.backends.cudnn.version(),
        "tflops": 2 * 8192**3 / times["product"] / 1e6,
        "tbps": 2 * 2**30 / times["copy"] / 1e6,
    }


def work(own: list[Workload], options: argparse.Namespace, orders: Connection) -> None:
    """Answers once when it is ready, then times when told to, and leaves when told to."""
    # A worker that a peer leaves spinning on the GPU would spoil every time, so it says where and ends.
    faulthandler.dump_traceback_later(options.patience, exit=True)
    prepared = {}
    for workload in own:
        try:
            prepared[workload] = prepare(workload, options)
        except Exception as failure:
            print(f"FAILED {workload.name}: {failure!r:.300}", file=sys.stderr)
        torch.cuda.empty_cache()
    microseconds({"start the profiler": partial(torch.zeros, 1, device="cuda")})
    faulthandler.cancel_dump_traceback_later()
    orders.send({})
    orders.recv()
    orders.send({workload.name: microseconds(calls) for workload, calls in prepared.items()})
    orders.recv()  # the driver clears the memory of a worker that leaves, which would slow the next


def answer_of(worker: Connection) -> Any:
    """None from one that has died."""
    try:
        return worker.recv()
    except EOFError:
        return None


def time_all(chosen: list[Workload], options: argparse.Namespace) -> dict[str, dict[str, float]]:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or every worker starts a pool of its own
    context, jobs = multiprocessing.get_context("fork"), min(options.jobs, len(chosen))
    workers = []
    for i in range(jobs):
        ours, theirs = context.Pipe()
        context.Process(target=work, args=(chosen[i::jobs], options, theirs)).start()
        theirs.close()
        workers.append(ours)
    times: dict[str, dict[str, float]] = {}
    finished = []
    for worker in [worker for worker in workers if answer_of(worker) is not None]:
        worker.send("time")
        if (answer := answer_of(worker)) is not None:
            times |= answer
            finished.append(worker)
    for worker in finished:
        worker.send("leave")
    for process in multiprocessing.active_children():
        process.join()
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", default="", help="workloads whose name contains this")
    parser.add_argument("--random", type=int, default=0, metavar="N", help="add N drawn workloads")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--jobs", type=int, default=multiprocessing.cpu_count())
    parser.add_argument("--patience", type=float, default=300, help="seconds for a worker to compile")
    options = parser.parse_args()
    table = workloads.table()
    chosen = [w for w in table + workloads.draw(options.random, options.seed) if options.only in w.name]
    if not chosen:
        parser.error(f"--only is '{options.only}', which no workload's name contains")
    chosen.sort(key=lambda w: not (w.softcap or w.alibi or w.window != (-1, -1)))  # these compile longest

    times = time_all(chosen, options)
    rows = [
        {
            "name": w.name,
            "family": w.family if w in table else "drawn",
            "flops": w.flops(),
            "bytes": w.bytes(),
            "us": times[w.name],
        }
        for w in sorted(chosen, key=lambda w: table.index(w) if w in table else len(table))
        if w.name in times
    ]
    options.output.write_text(json.dumps(ceilings() | {"rows": rows}, indent=1))
    return len(rows) < len(chosen)


if __name__ == "__main__":
    sys.exit(main())
