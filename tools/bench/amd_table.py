"""Prints the table of modelled AMD speed: libfattn against its targets, and against peers given by path.

Build fattn_cli, fattn_simulator_hip and fattn-model-aiter first, and run this with build/venv/bin/python.
A share of peak is useful FLOPs over the modelled time of the whole call, at the clock that the model chose.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import workloads

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FATTN_BUILD_DIR", ROOT / "build"))
SIMULATE = [ROOT / "tools/simulate", "--sample", "--profile", "json"]

INSTINCTS = {"gfx942": "MI300X", "gfx950": "MI355X"}
RADEONS = ["gfx1100", "gfx1151", "gfx1201"]
TARGETS = ["gfx906", "gfx908", "gfx90a", *INSTINCTS, "gfx1030", *RADEONS]

# TFLOP/s at head size 128, from pull request 2397 of ROCm/aiter, for 16k tokens in sequences of each length.
TRITON_PUBLISHED = {
    "gfx1100": {512: 20.99, 1024: 35.77, 2048: 51.89, 4096: 59.24, 8192: 60.84, 16384: 59.68},
    "gfx1151": {512: 1.79, 1024: 5.04, 2048: 11.58, 4096: 15.93, 8192: 16.97, 16384: 18.12},
    "gfx1201": {512: 30.00, 1024: 52.70, 2048: 69.31, 4096: 79.06, 8192: 82.98, 16384: 83.21},
}

NORM_ROWS, NORM_WIDTH = 16384, 4096
NORM_PROGRAM = f"""
import fattn, numpy
fattn.set_default_device("hip:0")
x = numpy.ones(({NORM_ROWS}, {NORM_WIDTH}), numpy.float16)
fattn.rms_norm(x, x[0].copy(), residual=x.copy(), prenorm=True)
"""

Arguments = list[object]


def run(*command: object) -> subprocess.CompletedProcess[str]:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(words)}\n{done.stdout}{done.stderr}")
    return done


def longest_launch(done: subprocess.CompletedProcess[str]) -> dict[str, Any]:
    launches: list[dict[str, Any]] = [
        json.loads(line) for line in done.stderr.splitlines() if line.startswith('{"kernel"')
    ]
    return max(launches, key=lambda launch: launch["modelled_us"])


@dataclass
class Result:
    launch: dict[str, Any]  # the profile of the longest
    us: float
    peak_share: float = 0
    bandwidth_share: float = 0

    @property
    def cycles(self) -> float:
        return 1e3 * self.us * float(self.launch["ghz"])


def time_peer(*command: object) -> Result:
    done = run(*command)
    return Result(longest_launch(done), float(done.stdout.split()[0]))


def bench(arch: str, arguments: Arguments) -> Result:
    done = run(*SIMULATE, arch, BUILD / "fattn", "bench", "--json", "--repeats", 1, *arguments)
    row, launch = json.loads(done.stdout)["results"][0], longest_launch(done)
    half_rate = arch in ("gfx906", "gfx908", "gfx1030") and "f16" not in arguments
    peak = launch["peak_tflops"] / (2 if half_rate else 1)
    return Result(launch, row["us"], row["tflops"] / peak, row["gbps"] / launch["memory_gbps"])


def norm(arch: str) -> Result:
    launch = longest_launch(run(*SIMULATE, arch, sys.executable, "-c", NORM_PROGRAM))
    gbps = 4 * 2 * NORM_ROWS * NORM_WIDTH / launch["modelled_us"] / 1e3
    return Result(launch, launch["modelled_us"], 0, gbps / launch["memory_gbps"])


def lengths_of(workload: workloads.Workload) -> str:
    return ",".join(map(str, workload.keys))


@dataclass
class Row:
    arch: str
    work: str
    ours: Callable[[], Result]
    goal: str  # what it must reach, and the aim
    share: Callable[[Result], str] = lambda result: f"{result.peak_share:.0%} of peak"
    peer: Callable[[], Result] | None = None

    def line(self) -> str:
        ours = self.ours()
        theirs = self.peer() if self.peer else None
        versus = ["", "", ""]
        if theirs:
            versus = [
                f"{theirs.us:.1f}",
                f"{theirs.us / ours.us:.2f}x",
                f"{theirs.cycles / ours.cycles:.2f}x",
            ]
        target = f"{self.arch} ({ours.launch['card']})"
        cells = [target, self.work, f"{ours.us:.1f}", self.share(ours), *versus, self.goal]
        return f"| {' | '.join(cells)} |"


def of_bandwidth(result: Result) -> str:
    return f"{result.bandwidth_share:.0%} of bandwidth"


def of_roofline(result: Result) -> str:
    return f"{max(result.peak_share, result.bandwidth_share):.0%} of roofline"


class Table:
    def __init__(self, aiter: Path | None, triton: Path | None) -> None:
        self.aiter, self.triton = aiter, triton
        self.workloads = {row.name: row for row in workloads.table()}

    def aiter_peer(self, arch: str, shape: Arguments) -> Callable[[], Result] | None:
        if self.aiter is None or arch not in INSTINCTS:
            return None
        command = [BUILD / "fattn-model-aiter", "time", self.aiter, INSTINCTS[arch], "--profile", "json"]
        return partial(time_peer, *command, *shape)

    def triton_peer(self, arch: str, shape: Arguments) -> Callable[[], Result] | None:
        if self.triton is None:
            return None
        script = [sys.executable, ROOT / "tools/bench/triton_peer.py", self.triton]
        return partial(time_peer, *SIMULATE, arch, *script, *shape)

    def plain(self, arch: str, work: str, shape: Arguments, goal: str, dtype: str = "bf16") -> Row:
        ours = partial(bench, arch, [*shape, "--dim", 128, "--dtype", dtype])
        return Row(arch, work, ours, goal, peer=self.aiter_peer(arch, shape))

    def named(self, arch: str, name: str, goal: str, share: Callable[[Result], str]) -> Row:
        return Row(arch, name, partial(bench, arch, [workloads.TABLE, "--only", name]), goal, share)

    def long_rows(self, arch: str) -> Iterator[Row]:
        goals = {"forward": "65%, 75%", "backward": "45%, 60%"}
        if arch in INSTINCTS:
            goals = {
                "forward": "1.0x, 1.2x" if arch == "gfx942" else "0.95x, 1.05x",
                "backward": "0.85x, 1.1x",
            }
        elif arch in ("gfx908", "gfx90a"):
            goals = {"forward": "65%, 80%", "backward": "50%, 65%"}
        elif arch in ("gfx906", "gfx1030"):
            goals = {"fp16 forward": "55%, 70%"}
        for work, goal in goals.items():
            for mask in [], ["--causal"]:
                shape: Arguments = ["--batch", 2, "--heads", 16, "--length", 8192, *mask]
                shape += ["--backward"] if work == "backward" else []
                yield self.plain(
                    arch,
                    f"{work} 8k{', causal' if mask else ''}",
                    shape,
                    goal,
                    "f16" if "fp16" in work else "bf16",
                )

    def instinct_rows(self, arch: str) -> Iterator[Row]:
        yield self.plain(
            arch,
            "small grid: 32 heads, 1k, causal",
            ["--heads", 32, "--length", 1024, "--causal"],
            "1.3x, 2x",
        )
        short = partial(
            bench, arch, ["--packed", "--batch", 64, "--length", 256, "--heads", 16, "--dim", 128, "--causal"]
        )
        peer = self.aiter_peer(arch, ["--heads", 16, "--causal", "--packed", ",".join(["256"] * 64)])
        yield Row(arch, "packed: 64 of 256, causal", short, "1.3x, 2x", of_roofline, peer)
        row, ragged = self.named(arch, "embed-qwen3", "1.3x, 2x", of_roofline), self.workloads["embed-qwen3"]
        heads = ["--heads", ragged.heads, "--kv-heads", ragged.kv_heads]
        row.peer = self.aiter_peer(arch, [*heads, "--causal", "--packed", lengths_of(ragged)])
        yield row
        decode = partial(
            bench, arch, ["--page", 16, "--length", 32768, "--heads", 8, "--kv-heads", 1, "--dim", 128]
        )
        yield Row(arch, "decode: 1 KV head, 32k", decode, "20 us, 12 us", of_bandwidth)

    def encoder_rows(self, arch: str) -> Iterator[Row]:
        for name, workload in self.workloads.items():
            if not name.startswith(("vit", "embed")):
                continue
            shape: Arguments = ["--packed", "--lengths", lengths_of(workload), "--dim", workload.dim]
            shape += ["--heads", workload.heads, "--kv-heads", workload.kv_heads]
            shape += ["--causal"] if workload.causal else []
            shape += ["--window={},{}".format(*workload.window)] if workload.window != (-1, -1) else []
            row = self.named(arch, name, "1.4x and 50%, 2x and 65%", of_roofline)
            row.peer = self.triton_peer(arch, shape)
            yield row

    def rows(self, arch: str) -> Iterator[Row]:
        yield from self.long_rows(arch)
        if arch in INSTINCTS:
            yield from self.instinct_rows(arch)
        if arch in ("gfx1100", "gfx1201"):
            yield from self.encoder_rows(arch)
        yield self.named(arch, "decode-b64-4k", "85%, 95%", of_bandwidth)
        yield Row(arch, "RMSNorm with residual", partial(norm, arch), "85%, 95%", of_bandwidth)

    def breadth_lines(self, targets: list[str]) -> Iterator[Callable[[], str]]:
        """Every workload and a few head sizes, to show that no shape falls off a cliff."""
        shapes: dict[str, Arguments] = {name: [workloads.TABLE, "--only", name] for name in self.workloads}
        for dim in 64, 80, 256:
            shape: Arguments = ["--batch", 4, "--heads", 16, "--length", 4096, "--dim", dim]
            shapes |= {f"forward 4k, d{dim}": shape, f"backward 4k, d{dim}": [*shape, "--backward"]}

        def line(name: str) -> str:
            cells = (of_roofline(bench(arch, shapes[name])).split()[0] for arch in targets)
            return f"| {name} | {' | '.join(cells)} |"

        return (partial(line, name) for name in shapes)

    def published_line(self, arch: str) -> str:
        """The request names no heads, type or mask; these are those of flash-attn's own benchmark."""
        cells, errors = [], []
        for length, published in TRITON_PUBLISHED[arch].items():
            lengths = ",".join([str(length)] * (16384 // length))
            peer = self.triton_peer(
                arch, ["--heads", 16, "--dim", 128, "--dtype", "float16", "--lengths", lengths]
            )
            assert peer is not None
            modelled = 4 * 16384 * length * 16 * 128 / peer().us / 1e6
            cells.append(f"{modelled:.0f} / {published:.0f}")
            errors.append(published / modelled - 1)
        return f"| {arch} | {' | '.join(cells)} | {statistics.median(errors):+.0%} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="ARCH", help="default: all")
    parser.add_argument("--only", default="", help="rows whose work contains this")
    parser.add_argument("--aiter", type=Path, help="a checkout of ROCm/aiter at e4048607")
    parser.add_argument("--triton", type=Path, help="the folder flash_attn_triton_amd; needs Triton 3.6")
    parser.add_argument(
        "--published", action="store_true", help="compare --triton with its published figures instead"
    )
    parser.add_argument("--breadth", action="store_true", help="every workload on each target instead")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    known = RADEONS if options.published else TARGETS
    if unknown := set(options.targets) - set(known):
        parser.error(f"no rows for {', '.join(unknown)}; there are for {', '.join(known)}")
    if options.published and not options.triton:
        parser.error("--published needs --triton")

    table, targets = Table(options.aiter, options.triton), options.targets or known
    lines: list[Callable[[], str]]
    if options.published:
        header = [
            "Modelled / published TFLOP/s",
            *map(str, TRITON_PUBLISHED["gfx1100"]),
            "Median error in time",
        ]
        lines = [partial(table.published_line, arch) for arch in targets]
    elif options.breadth:
        header, lines = ["Modelled share of roofline", *targets], list(table.breadth_lines(targets))
    else:
        header = ["Target", "Work", "Modelled us", "Share", "Peer's us", "Speed-up", "In cycles", "Must, aim"]
        lines = [row.line for arch in targets for row in table.rows(arch) if options.only in row.work]
    if not lines:
        parser.error(f"--only is '{options.only}', which no row's work contains")
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    failures = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for future in [pool.submit(line) for line in lines]:
            try:
                print(future.result(), flush=True)
            except RuntimeError as error:
                failures += 1
                print(f"failed: {error}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
