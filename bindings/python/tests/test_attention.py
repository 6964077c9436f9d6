"""fattn.attention, the cache call and merge: every option reaches the library, from every kind of array."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import reference
import torch
from reference import assert_close, ints, qkv, randn, starts

import fattn
from fattn import _abi, _plan

OPTIONS = {
    "plain": dict,
    "causal": lambda: {"causal": True, "scale": 0.2},
    "top_left": lambda: {"causal": True, "top_left": True},
    "window": lambda: {"window": [3, 1]},
    "chunk": lambda: {"chunk": 4},
    "scores": lambda: {"softcap": 1.5, "alibi_slopes": torch.rand(4), "sinks": torch.randn(4)},
    "bias": lambda: {"bias": randn(9, 21), "mask": torch.rand(2, 1, 1, 21) < 0.7},
    "segments": lambda: {
        "segment_ids_q": torch.randint(3, (2, 9)).int(),
        "segment_ids_k": torch.randint(3, (2, 21)).int(),
    },
}


@pytest.mark.parametrize("name", OPTIONS)
def test_options(name):
    inputs, options = qkv(), OPTIONS[name]()
    assert_close(
        fattn.attention(*inputs, return_lse=True, **options), reference.attention(*inputs, **options)
    )


@pytest.mark.parametrize("bounds", [{}, {"max_seqlen_q": 70, "max_seqlen_k": 80}])
def test_packed(bounds):
    q, k, v = randn(75, 4, 64), randn(83, 2, 64), randn(83, 2, 64)
    at_q, at_k = starts(5, 0, 70), starts(3, 0, 80)
    found = fattn.attention(
        q, k, v, cu_seqlens_q=at_q, cu_seqlens_k=at_k, causal=True, return_lse=True, **bounds
    )
    assert_close(found, reference.packed_attention(q, k, v, at_q, at_k, causal=True))


def test_used_lengths_and_fp32_output():
    q, k, v = qkv()
    out = fattn.attention(q, k, v, seqused_q=ints(9, 4), seqused_k=ints(21, 6), out_dtype=torch.float32)
    assert out.dtype == torch.float32
    assert_close(out[1:, :4], reference.attention(q[1:, :4], k[1:, :6], v[1:, :6])[0])
    assert not out[1, 4:].any()


def test_one_layout_at_two_alignments_leaves_the_gaps_in_out():
    pool = randn(3, 2, 9, 4, 72)
    for offset in (0, 1):
        q, k, v = pool[..., offset : offset + 64]
        out = torch.full_like(pool[0], 7)
        fattn.attention(q, k, v, out=out[..., :64])
        assert_close(out[..., :64], reference.attention(q, k, v)[0])
        assert (out[..., 64:] == 7).all()


def as_numpy(tensor):
    return tensor.float().cpu().numpy().astype(ml_dtypes.bfloat16)


def test_numpy_with_a_negative_stride():
    q, k, v = qkv()
    out, lse = fattn.attention(as_numpy(q)[::-1], as_numpy(k), as_numpy(v), return_lse=True)
    assert (out.dtype, lse.dtype) == (ml_dtypes.bfloat16, np.float32)
    assert_close(torch.tensor(out.astype(np.float32)), reference.attention(q.flip(0), k, v)[0])


def test_dlpack():
    class Foreign:
        def __init__(self, tensor):
            self.__dlpack__ = tensor.cpu().transpose(1, 2).contiguous().transpose(1, 2).__dlpack__

    inputs = qkv()
    out = fattn.attention(*map(Foreign, inputs))
    assert_close(torch.tensor(out.astype(np.float32)), reference.attention(*inputs)[0])


def test_mixed_paged_batch_appends_with_rotary():
    pool = torch.full((6, 2, 16, 128), torch.nan, dtype=torch.bfloat16)
    k_pool, v_pool = pool.transpose(1, 2).split(64, -1)
    table, angles = ints([4, 1], [0, 5]), torch.rand(32, 32)
    cache = {"page_table": table, "rotary_cos": angles.cos(), "rotary_sin": angles.sin(), "causal": True}
    lengths, history = ints(0, 0), [[], []]
    for counts in ((18, 3), (1, 14)):
        at = starts(*counts)
        q, k, v = (randn(sum(counts), heads, 64) for heads in (4, 2, 2))
        new = {"k_new": k, "v_new": v, "cu_seqlens_new": at, "cu_seqlens_q": at}
        out = fattn.attention_with_kvcache(q, k_pool, v_pool, lengths, **new, **cache)
        for index, seen in enumerate(history):
            rows = slice(at[index], at[index + 1])
            turn = angles[lengths[index] :][: counts[index]]
            turned_q, turned_k = (reference.rotate(x[rows], turn.cos(), turn.sin()) for x in (q, k))
            seen.append((turned_k, v[rows]))
            keys, values = (torch.cat(parts)[None] for parts in zip(*seen, strict=True))
            assert_close(out[rows], reference.attention(turned_q[None], keys, values, causal=True)[0][0])
        lengths += ints(*counts)
    assert pool[2:4].isnan().all()


def test_merge_takes_what_attention_gives():
    q, k, v = qkv()
    parts = [fattn.attention(q, k[:, keys], v[:, keys], return_lse=True) for keys in (slice(8), slice(8, 21))]
    assert_close(fattn.merge(*map(torch.stack, zip(*parts, strict=True))), reference.attention(q, k, v))


def test_changing_lengths_share_plans():
    q, k, v = qkv(batch=1, queries=32, keys=128)
    fattn.attention(q, k, v)
    planned = _plan.cached_plan.cache_info().misses
    for length in range(17, 33):
        fattn.attention(q[:, :length], k[:, : 3 * length], v[:, : 3 * length])
    assert _plan.cached_plan.cache_info().misses == planned


def test_threads_share_a_call():
    inputs = [qkv() for _ in range(16)]
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda each: fattn.attention(*each), inputs))
    assert_close(found, [reference.attention(*each)[0] for each in inputs])


def test_support_query():
    q, k, v = (torch.empty(1, 128, heads, 128, dtype=torch.bfloat16, device="meta") for heads in (64, 8, 8))
    assert fattn.supported(q, k, v, causal=True, backward=True, dropout=0.1)
    assert fattn.supported(q, k, v, device="gfx942")
    refusal = fattn.supported(q.float(), k.float(), v.float(), device="gfx942")
    assert not refusal
    assert "f32" in refusal.reason


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda: {"casual": True}, TypeError, "unknown option 'casual'"),
        (lambda: {"window": 4}, TypeError, "window is 4; expected a pair"),
        (lambda: {"q": [1.0]}, TypeError, "not list"),
        (lambda: {"seqused_k": [3, 4]}, TypeError, "seqused_k must be a torch.Tensor too, not list"),
        (lambda: {"q": randn(9, 4, 64)}, ValueError, r"q has shape \(9, 4, 64\).*without cu_seqlens_q"),
        (lambda: {"q": torch.ones(2, 9, 4, 64).double()}, TypeError, "q has dtype float64"),
        (lambda: {"q": randn(2, 9, 3, 64)}, ValueError, "heads"),
        (lambda: {"v": randn(2, 20, 2, 64)}, ValueError, r"(?i)v has shape \(2, 20, 2, 64\)"),
        (lambda: {"seqused_k": torch.tensor([3, 4])}, NotImplementedError, "(?i)seqused_k.*i32"),
        (lambda: {"out_dtype": float}, TypeError, "out_dtype is float64"),
        (lambda: {"dropout": 1.5}, ValueError, "1.5"),
        (lambda: {"k": torch.empty(2, 21, 2, 64, device="meta")}, ValueError, "k is on meta"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        fattn.attention(**dict(zip("qkv", qkv(), strict=True)) | change())


def test_read_only_output_is_refused():
    q, k, v = map(as_numpy, qkv())
    out = fattn.attention(q, k, v)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="out is read-only"):
        fattn.attention(q, k, v, out=out)


def test_a_missing_gpu_is_not_replaced(device):
    with pytest.raises(RuntimeError, match="hip"):
        fattn.set_default_device("hip:63")
    assert fattn.default_device() == device


def test_import_leaves_frameworks_alone():
    program = "import sys, fattn; assert not {'torch', 'jax'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_constants_match_the_header():
    header = (Path(__file__).parents[3] / "include/fattn.h").read_text()
    values = {name.lower(): int(value) for name, value in re.findall(r"FATTN_(\w+) = (\d+)", header)}
    assert {name: values[name] for name in _abi.ROLES} == _abi.ROLES
    for name, (code, _) in _abi.DTYPES.items():
        assert values[name.replace("float", "f").replace("int", "i")] == code
    for name, arguments in _abi.PROTOTYPES.items():
        assert re.search(rf"fattn_status fattn_{name}\(([^)]*)\)", header)[1].count(",") + 1 == len(arguments)
