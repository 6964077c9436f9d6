"""The shapes that the benchmarks time: the rows of workloads.json, and seeded draws."""

import json
import random
from dataclasses import dataclass, replace
from pathlib import Path

TABLE = Path(__file__).with_name("workloads.json")


@dataclass(frozen=True)
class Workload:
    name: str
    family: str
    keys: tuple[int, ...]  # of each sequence
    queries: tuple[int, ...]
    heads: int
    kv_heads: int
    dim: int
    causal: bool = False
    window: tuple[int, int] = (-1, -1)
    page: int = 0
    dtype: str = "bfloat16"
    softcap: float = 0
    alibi: bool = False
    bias: bool = False  # for each head, query and key
    dropout: float = 0

    @property
    def backward(self) -> bool:
        return self.family == "backward"

    @property
    def uniform(self) -> bool:
        return len(set(self.keys)) == len(set(self.queries)) == 1

    def visible(self, position: int, keys: int) -> int:
        left, right = self.window[0], 0 if self.causal else self.window[1]
        return (keys if right < 0 else min(position + right + 1, keys)) - (
            0 if left < 0 else max(position - left, 0)
        )

    def flops(self) -> float:
        """Two products forward and five backward, over the visible scores."""
        scores = sum(
            self.visible(position, keys)
            for queries, keys in zip(self.queries, self.keys, strict=True)
            for position in range(keys - queries, keys)
        )
        return (10.0 if self.backward else 4.0) * scores * self.heads * self.dim

    def bytes(self) -> float:
        """Each input read once and each result written once."""
        rows = sum(self.queries) * self.heads + sum(self.keys) * self.kv_heads
        return (8.0 if self.backward else 4.0) * rows * self.dim


def log_uniform(generator: random.Random, least: int, most: int) -> int:
    return round(least * float((most / least) ** generator.random()))


def table() -> list[Workload]:
    rows = []
    for row in json.loads(TABLE.read_text())["workloads"]:
        spec = row.pop("lengths")
        if isinstance(spec, list):
            keys = (spec[1],) * spec[0]
        else:
            generator = random.Random(spec["seed"])
            keys = tuple(log_uniform(generator, spec["min"], spec["max"]) for _ in range(spec["n"]))
        row["window"] = tuple(row.get("window", (-1, -1)))
        rows.append(Workload(keys=keys, queries=(1,) * len(keys) if "page" in row else keys, **row))
    return rows


def draw_one(generator: random.Random, family: str) -> Workload:
    pick = generator.choice
    kv_heads = pick([1, 2, 4, 5, 8, 12, 20])
    heads = kv_heads * pick([group for group in (1, 1, 2, 3, 4, 7, 8, 16) if 6 <= kv_heads * group <= 64])
    cached = family in ("decode", "prefill")
    longest = log_uniform(generator, *((1000, 20000) if cached else (200, 6000)))
    count = max(
        1, log_uniform(generator, *((20000, 200000) if family == "decode" else (4000, 24000))) // longest
    )
    ragged = family == "ragged" or (family != "dense" and generator.random() < 0.4)
    keys = (
        tuple(log_uniform(generator, longest // 16, longest) for _ in range(3 * count))
        if ragged
        else (longest,) * count
    )
    chunk = 1 if family == "decode" else log_uniform(generator, 64, 1024)
    workload = Workload(
        name="",
        family=family,
        keys=keys,
        queries=tuple(min(chunk, length) for length in keys) if cached else keys,
        heads=heads,
        kv_heads=kv_heads,
        dim=pick([64, 96, 128, 128, 256] if cached else [32, 40, 64, 64, 72, 96, 128, 128, 160, 256]),
        causal=family == "prefill" or (not cached and generator.random() < 0.5),
        page=pick([1, 16, 32, 64]) if cached else 0,
        dtype=pick(["bfloat16", "float16"]),
    )
    if cached or ragged:
        return workload
    options = [{}, {}, {"softcap": 30.0}, {"alibi": True}, {"bias": True}, {"dropout": 0.1}]
    return replace(workload, **pick(options))  # type: ignore[arg-type]


def draw(count: int, seed: int) -> list[Workload]:
    generator = random.Random(seed)
    families = ["dense", "backward", "ragged", "dense", "decode", "backward", "dense", "prefill"]
    drawn = []
    for index in range(count):
        w = draw_one(generator, families[index % len(families)])
        words = [f"{w.family} {len(w.keys)}x{'' if w.uniform else '..'}{max(w.keys)}"]
        words += [f"q{max(w.queries)} page{w.page}"] if w.page else []
        words += [f"h{w.heads}/{w.kv_heads} d{w.dim}", "f16" if w.dtype == "float16" else "bf16"]
        words += [name for name in ("causal", "softcap", "alibi", "bias", "dropout") if getattr(w, name)]
        drawn.append(replace(w, name=" ".join(words)))
    return drawn
