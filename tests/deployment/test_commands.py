"""selftest, bench and tune."""

import json
import math
import random

import pytest
from programs import FATTN, ROOT, TINY, TINY_ON_GPU, report, run, simulated

ROWS = [
    {"name": "a", "family": "dense", "lengths": [2, 40], "causal": True},
    {"name": "b", "family": "ragged", "lengths": {"n": 9, "min": 2, "max": 90, "seed": 4}, "window": [8, 3]},
    {"name": "c", "family": "decode", "lengths": {"n": 3, "min": 2, "max": 90, "seed": 5}, "page": 16},
    {"name": "d", "family": "backward", "lengths": {"n": 3, "min": 2, "max": 90, "seed": 6}, "causal": True},
]


@pytest.fixture
def workloads(tmp_path):
    path = tmp_path / "workloads.json"
    path.write_text(
        json.dumps({"workloads": [{"heads": 4, "kv_heads": 2, "dim": 32, **row} for row in ROWS]})
    )
    return path


def test_selftest_on_the_cpu():
    result = report(FATTN, "selftest", "--device", "cpu")
    assert result["failed"] == 0
    assert result["passed"] == len(result["cases"]) > 10
    assert all(0 < case["error_over_bound"] <= 1 for case in result["cases"] if "Norm" not in case["name"])


def test_selftest_fails_and_reports_when_the_device_does():
    result = run(*simulated("gfx950", "--rocm", 6), FATTN, "selftest", "--quick", status=1)
    assert "0 passed, 3 failed" in result.stdout
    assert "libhiprtc.so.6" in result.stdout


def test_bench_runs_every_family_with_pythons_lengths(workloads):
    rows = {row["workload"]: row for row in report(FATTN, "bench", workloads, "--device", "cpu")["results"]}
    assert list(rows) == ["a", "b", "c", "d"]
    draw = random.Random(4).random
    assert rows["b"]["tokens"] == sum(round(2 * 45 ** draw()) for _ in range(9))
    scores = 2 * 4 * (40 * 41 // 2)
    assert math.isclose(rows["a"]["tflops"] * rows["a"]["us"] * 1e6, scores * 4 * 32)


def test_bench_refuses_what_it_would_ignore():
    shipped = ROOT / "tools/bench/workloads.json"
    assert "--only nothing" in run(FATTN, "bench", shipped, "--only", "nothing", status=1).stderr
    assert "--heads" in run(FATTN, "bench", shipped, "--causal", status=2).stderr
    assert "--candidates" in run(FATTN, "bench", *TINY, "--candidates", "best", status=1).stderr


def test_plans_take_the_tuned_candidate():
    tuned = report(*simulated(), FATTN, "tune", *TINY)
    assert len(tuned["results"]) > 1
    fastest = min(tuned["results"], key=lambda row: row["us"])
    assert list(tuned["winners"].values()) == [fastest["candidate"]]

    def plan_on(*gpu):
        return report(*simulated(*gpu), *TINY_ON_GPU)["results"][0]["plan"]

    assert plan_on("gfx942") == "tuned: " + fastest["plan"]
    assert "tuned" not in plan_on("gfx942", "--compute-units", 80)
