"""Runs the project's programs as a user's shell would."""

import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FATTN = ROOT / "build/fattn"

# One small kernel, run and checked against float64.
TINY = ["--heads", 1, "--dim", 32, "--length", 9, "--repeats", 1]
TINY_ON_GPU = [FATTN, "bench", "--device", "hip:0", *TINY]


def simulated(arch="gfx942", *options):
    return [ROOT / "tools/simulate", *options, arch]


def rocm(version, *options):
    return [ROOT / "tools/with-rocm", version, *options]


def start(*command, **variables):
    """A variable that is None is unset."""
    merged = {**os.environ, "FATTN_LOG": "1", **variables}
    env = {name: str(value) for name, value in merged.items() if value is not None}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([str(word) for word in command], env=env, text=True, **pipes)


def finish(process, status=0):
    out, err = process.communicate(timeout=900)
    assert status is None or process.returncode == status, out + err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(*command, status=0, **variables):
    return finish(start(*command, **variables), status)


def report(*command, **options):
    return json.loads(run(*command, "--json", **options).stdout)


def compiled(result):
    return re.findall(r"^fattn: compiled (\S+)", result.stderr, re.MULTILINE)


def loaded(result):
    return re.findall(r"^fattn: loaded (\S+)", result.stderr, re.MULTILINE)
