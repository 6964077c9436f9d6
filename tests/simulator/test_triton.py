"""Attention from another compiler, run through fattn-launch: the outside evidence for RDNA."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")

BUILD = Path(os.environ.get("FATTN_BUILD_DIR", Path(__file__).parents[2] / "build"))
HEADS, LENGTH, DIM, ROWS, WAVES = 2, 150, 64, 64, 4


@triton.jit
def attention(q, k, v, out, length, scale, dim: tl.constexpr, tile: tl.constexpr):
    """Causal, over (heads, length, dim) tensors."""
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    head = tl.program_id(1) * length * dim + tl.arange(0, dim)[None, :]
    queries = tl.load(q + head + rows[:, None] * dim, mask=rows[:, None] < length, other=0.0)
    highest = tl.full([tile], float("-inf"), tl.float32)
    total = tl.zeros([tile], tl.float32)
    sums = tl.zeros([tile, dim], tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * tile, 32):
        columns = first + tl.arange(0, 32)
        keys = tl.load(k + head + columns[:, None] * dim, mask=columns[:, None] < length, other=0.0)
        values = tl.load(v + head + columns[:, None] * dim, mask=columns[:, None] < length, other=0.0)
        scores = tl.dot(queries, tl.trans(keys)) * scale
        scores = tl.where(columns[None, :] <= rows[:, None], scores, float("-inf"))
        raised = tl.maximum(highest, tl.max(scores, 1))
        weights = tl.exp(scores - raised[:, None])
        decay = tl.exp(highest - raised)
        total = total * decay + tl.sum(weights, 1)
        sums = sums * decay[:, None] + tl.dot(weights.to(values.dtype), values)
        highest = raised
    tl.store(out + head + rows[:, None] * dim, sums / total[:, None], mask=rows[:, None] < length)


def compile_for(arch, dtype):
    signature = dict.fromkeys("qkv", f"*{dtype}") | {"out": "*fp32", "length": "i32", "scale": "fp32"}
    constants = {"dim": DIM, "tile": ROWS}
    aligned = {(pointer,): [["tt.divisibility", 16]] for pointer in range(4)}
    signature |= dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(attention, signature, constants, aligned)
    target = triton.backends.compiler.GPUTarget("hip", arch, 32)
    return triton.compile(source, target=target, options={"num_warps": WAVES})


def write_random(path, dtype, random):
    values = random.standard_normal((HEADS, LENGTH, DIM), dtype=np.float32)
    if dtype == "fp16":
        values.astype(np.float16).tofile(path)
        return values.astype(np.float16).astype(np.float64)
    bits = values.view(np.uint32) >> 16
    bits.astype(np.uint16).tofile(path)
    return (bits << 16).view(np.float32).astype(np.float64)


@pytest.mark.parametrize(("dtype", "roundoff"), [("fp16", 2**-11), ("bf16", 2**-8)])
@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_triton_attention_is_right(tmp_path, arch, dtype, roundoff):
    kernel = compile_for(arch, dtype)
    assert "v_wmma" in kernel.asm["amdgcn"]
    (tmp_path / "kernel").write_bytes(kernel.asm["hsaco"])
    random = np.random.default_rng(0)
    q, k, v = (write_random(tmp_path / name, dtype, random) for name in "qkv")

    options = [f"--grid={-(-LENGTH // ROWS)},{HEADS}", f"--lds={kernel.metadata.shared}"]
    arguments = ["in:q", "in:k", "in:v", f"out:{4 * q.size}:out", f"i32:{LENGTH}", f"f32:{DIM**-0.5}"]
    subprocess.run([BUILD / "fattn-launch", *options, "kernel", *arguments], cwd=tmp_path, check=True)

    weights = np.tril(np.exp(q @ k.transpose(0, 2, 1) * DIM**-0.5))
    weights /= weights.sum(-1, keepdims=True)
    error = np.abs(np.fromfile(tmp_path / "out", np.float32).reshape(q.shape) - weights @ v)
    # Only the weights are rounded to 16 bits.
    assert (error <= roundoff * (weights @ np.abs(v))).all()
