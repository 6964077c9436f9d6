"""Prints the tables of a run of peers.py, and draws its chart."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

PEERS = {"cudnn": "cuDNN", "fa2": "FA2", "flex": "Flex", "efficient": "Efficient"}
Row = dict[str, Any]


def best_peer(row: Row) -> str:
    return min((name for name in PEERS if name in row["us"]), key=lambda name: row["us"][name])


def speedup(row: Row, peer: str = "") -> float:
    return float(row["us"][peer or best_peer(row)] / row["us"]["libfattn"])


def print_table(header: list[str], lines: list[list[str]]) -> None:
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    print(*(f"| {' | '.join(cells)} |" for cells in lines), sep="\n", end="\n\n")


def describe(row: Row, run: dict[str, Any]) -> list[str]:
    times = row["us"]
    floor = max(row["flops"] / run["tflops"], row["bytes"] / run["tbps"]) / 1e6
    peers = [f"{times[name]:.1f}" if name in times else "" for name in ("cudnn", "fa2", "flex")]
    variants = [f"{name} {us:.1f}" for name, us in times.items() if name not in PEERS and name != "libfattn"]
    return [
        row["name"],
        f"{times['libfattn']:.1f}",
        *peers,
        f"{floor:.1f}",
        f"{speedup(row):.2f}x",
        ", ".join(variants),
    ]


def summarize(family: str, rows: list[Row]) -> list[str]:
    ratios = [speedup(row) for row in rows]
    over_fa2 = statistics.geometric_mean(speedup(row, "fa2") for row in rows if "fa2" in row["us"])
    return [
        family,
        str(len(rows)),
        *(f"{x:.2f}x" for x in (statistics.geometric_mean(ratios), min(ratios), over_fa2)),
    ]


def draw(rows: list[Row], card: str, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(7, 0.24 * len(rows) + 1), layout="constrained")
    ratios = [speedup(row) for row in rows]
    bars = axes.barh(
        [row["name"] for row in rows], ratios, color=["#2a7ab0" if x >= 1 else "#c8553d" for x in ratios]
    )
    axes.bar_label(
        bars, [f"{speedup(row):.2f}x {PEERS[best_peer(row)]}" for row in rows], padding=3, fontsize=8
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="Best peer's time over libfattn's", title=card, xlim=(0, 1.2 * max(ratios)))
    axes.margins(y=0.01)
    axes.invert_yaxis()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    parser.add_argument("--chart", type=Path, help="a picture to write")
    options = parser.parse_args()
    run = json.loads(options.times.read_text())
    rows = [row for row in run["rows"] if PEERS.keys() & row["us"].keys()]
    print("{card}, torch {torch}, cuDNN {cudnn}: {tflops:.0f} TFLOP/s, {tbps:.2f} TB/s\n".format(**run))
    families = {row["family"]: [other for other in rows if other["family"] == row["family"]] for row in rows}
    header = ["Family", "Rows", "Against the best peer", "Worst row", "Against FA2"]
    print_table(header, [summarize(*family) for family in families.items()])
    header = ["Workload", "libfattn", "cuDNN", "FA2", "Flex", "Floor", "Speed-up", "libfattn's variants"]
    print_table(header, [describe(row, run) for row in rows])
    if options.chart:
        draw([row for row in rows if row["family"] != "drawn"], run["card"], options.chart)


if __name__ == "__main__":
    main()
