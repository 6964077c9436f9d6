"""Runs a seeded sample of flash-attention's own tests/test_flash_attn_ck.py, unchanged, against the drop-in.

It has 412,756 cases, so rather than collect them this draws from the parametrize marks and calls the test
functions. Where PyTorch sees no GPU, their "cuda" tensors live on the host and are staged to --device.
"""

import argparse
import collections
import contextlib
import importlib
import io
import itertools
import multiprocessing
import random
import re
import sys
import time
import traceback
from pathlib import Path

import pytest
import torch

import fattn


class CudaOnHost(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if kwargs and kwargs.get("device") == "cuda":
            kwargs = kwargs | {"device": "cpu"}
        return function(*args, **kwargs or {})


def load(folder):
    sys.path.insert(0, str(folder))
    # The tests ask for this at import, where starting CUDA would rule out fork.
    torch.cuda.get_device_capability = lambda _: (9, 0)
    module = importlib.import_module("test_flash_attn_ck")
    return {name: test for name, test in vars(module).items() if name.startswith("test_")}


def draw(test, generator):
    case = {}
    for mark in test.pytestmark:
        names, value = re.split(r",\s*", mark.args[0]), generator.choice(mark.args[1])
        case |= zip(names, value if len(names) > 1 else [value], strict=True)
    return case


def kernel_choices(case):
    return tuple(str(case.get(name) or "") for name in ("d", "dtype", "alibi", "dropout_p"))


def sample(tests, arguments):
    """Distinct cases, from each test in turn until it has few left."""
    generator, cases = random.Random(arguments.seed), {}
    names = [name for name in tests if re.search(arguments.only, name)]
    for name in itertools.islice(itertools.cycle(names), 1000 * arguments.cases):
        case = draw(tests[name], generator)
        longest = max((value for key, value in case.items() if re.fullmatch("seqlen(_.)?", key)), default=0)
        # One case of this test is 250 runs.
        wanted = "race" not in name or generator.random() < 0.1
        if wanted and longest <= arguments.longest:
            cases[name, str(case)] = name, case
        if len(cases) == arguments.cases:
            break
    index, parts = arguments.part
    ordered = sorted(cases.values(), key=lambda entry: kernel_choices(entry[1]))
    groups = [list(group) for _, group in itertools.groupby(ordered, lambda entry: kernel_choices(entry[1]))]
    generator.shuffle(groups)
    return [entry for group in groups[index::parts] for entry in group]


def explain(failure):
    """The failed line and, for a comparison with the reference, the figures of the numerical contract."""
    frames = [
        step for step in traceback.walk_tb(failure.__traceback__) if step[0].f_code.co_name[:5] == "test_"
    ]
    frame, number = frames[0]
    line = Path(frame.f_code.co_filename).read_text().splitlines()[number - 1].strip()
    compared = re.match(r"assert \((\w+)(?:\.grad)? - \1_ref", line)
    if compared is None:
        return f"{line}: {failure!r:.300}"
    found, exact, plain = (frame.f_locals[compared[1] + suffix] for suffix in ("", "_ref", "_pt"))
    if ".grad" in line:
        found, exact, plain = found.grad, exact.grad, plain.grad
    error, plain_error = (
        float((x.detach().float() - exact.detach().float()).abs().max()) for x in (found, plain)
    )
    rounding = torch.finfo(found.dtype).eps * float(exact.detach().abs().max())
    return f"{compared[1]}: error {error:.3g}, plain PyTorch's {plain_error:.3g}, 2u max|ref| {rounding:.3g}"


def run(entry):
    name, case = entry
    if time.monotonic() > DEADLINE:
        return name, case, "not run", ""
    native = torch.cuda.is_available()
    if not native:
        fattn.set_default_device(ARGUMENTS.device)
        torch.cuda.get_device_properties = lambda _: argparse.Namespace(total_memory=2**40)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.nullcontext() if native else CudaOnHost():
            TESTS[name](**case)
    except pytest.skip.Exception:
        return name, case, "skipped", ""
    except torch.OutOfMemoryError:
        return name, case, "not run", ""  # the workers' references did not fit at once
    except Exception as failure:
        return name, case, "failed", explain(failure)
    finally:
        if native and torch.cuda.memory_reserved() > 2**31:
            torch.cuda.empty_cache()
    return name, case, "passed", ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the tests folder of a flash-attention checkout")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the tests' names")
    parser.add_argument("--longest", type=int, default=2**30, help="leave out longer sequences")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no case after this long")
    parser.add_argument(
        "--part", type=int, nargs=2, default=(0, 1), metavar=("I", "N"), help="run part I of N"
    )
    ARGUMENTS = parser.parse_args()
    DEADLINE = time.monotonic() + ARGUMENTS.seconds
    TESTS = load(ARGUMENTS.folder)
    torch.set_num_threads(1)
    counts = collections.defaultdict(collections.Counter)
    with multiprocessing.get_context("fork").Pool(ARGUMENTS.workers) as pool:
        # Neighbours share kernels, so in runs of them the workers seldom compile the same one.
        cases = sample(TESTS, ARGUMENTS)
        run_length = max(1, len(cases) // (8 * ARGUMENTS.workers))
        for name, case, verdict, reason in pool.imap_unordered(run, cases, run_length):
            counts[name][verdict] += 1
            if reason:
                print(f"FAILED {name} {case}\n  {reason}", flush=True)
    total = sum(counts.values(), collections.Counter())
    for name, verdicts in [*sorted(counts.items()), ("all", total)]:
        print(f"{name:44}", ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())))
    sys.exit(total["failed"] > 0)
