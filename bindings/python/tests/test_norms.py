"""What the Python layer adds to the norms and rotary: results, types, autograd, aliasing and tracing."""

import numpy as np
import pytest
import torch

import fattn

HIDDEN = 64


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def normalized(r, weight, bias=0, *, rms=False):
    centred = r if rms else r - r.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight + bias


def rotated(x, cos, sin):
    pairs = cos.shape[-1]
    a, b, rest = x.split([pairs, pairs, x.shape[-1] - 2 * pairs], -1)
    cos, sin = cos[:, None], sin[:, None]
    return torch.cat([a * cos - b * sin, a * sin + b * cos, rest], -1)


def tables(positions, pairs):
    angles = torch.rand(positions, pairs) * 6
    return angles.cos(), angles.sin()


def check_with_gradients(results, expected, leaves):
    torch.testing.assert_close(results, expected, atol=1e-4, rtol=1e-4)
    incoming = [torch.randn_like(result) for result in results]
    gradients = [torch.autograd.grad(outputs, leaves, incoming) for outputs in (results, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(HIDDEN,), (0, HIDDEN), (2, 5, HIDDEN), (2, 1, 3, 2, HIDDEN)])
def test_rms_norm_of_any_rank(shape):
    x, weight = leaf(*shape), leaf(HIDDEN)
    check_with_gradients([fattn.rms_norm(x, weight)], [normalized(x, weight, rms=True)], [x, weight])


def test_prenorm_with_residual():
    x, residual, weight, bias = leaves = leaf(7, HIDDEN), leaf(7, HIDDEN), leaf(HIDDEN), leaf(HIDDEN)
    results = fattn.layer_norm(x, weight, bias, residual, prenorm=True)
    check_with_gradients(results, (normalized(x + residual, weight, bias), x + residual), leaves)


def test_every_option_at_once():
    x, x1, residual = rows = [leaf(2, 5, HIDDEN) for _ in range(3)]
    weight, bias, weight1, bias1 = columns = [leaf(HIDDEN) for _ in range(4)]
    scale = torch.rand(10)
    options = {"prenorm": True, "zero_centered_weight": True, "return_dropout_mask": True}
    *results, mask, mask1 = fattn.layer_norm(
        x, weight, bias, residual, x1, weight1, bias1, dropout_p=0.25, rowscale=scale, **options
    )
    assert not torch.equal(mask, mask1)
    r = (x * scale.view(2, 5, 1) * mask + x1 * mask1) / 0.75 + residual
    expected = [normalized(r, 1 + weight, bias), normalized(r, 1 + weight1, bias1), r]
    check_with_gradients(results, expected, rows + columns)


def test_types_of_the_results():
    x, weight = torch.randn(3, HIDDEN).bfloat16(), torch.ones(HIDDEN)
    assert fattn.rms_norm(x, weight, prenorm=True)[1] is x
    y, r = fattn.rms_norm(x, weight, prenorm=True, residual_in_fp32=True, out_dtype=torch.float16)
    assert (y.dtype, r.dtype) == (torch.float16, torch.float32)
    assert torch.equal(r, x.float())
    assert fattn.rms_norm(x, weight, return_dropout_mask=True)[1:] == (None, None)


def test_in_place_on_numpy():
    x, residual = np.random.default_rng(0).standard_normal((2, 7, HIDDEN), dtype=np.float32)
    weight, bias = np.full((2, HIDDEN), 2, np.float32)
    r = x + residual
    results = fattn.layer_norm(x, weight, bias, residual, prenorm=True, out=x, residual_out=residual)
    assert results[0] is x
    assert results[1] is residual
    np.testing.assert_array_equal(residual, r)
    np.testing.assert_allclose(x, normalized(torch.from_numpy(r), 2, 2), atol=1e-5)


def test_in_place_under_autograd():
    x, weight = leaf(7, HIDDEN), leaf(HIDDEN)
    copy = x.clone()
    assert fattn.rms_norm(copy, weight, out=copy) is copy
    check_with_gradients([copy], [normalized(x, weight, rms=True)], [x, weight])


def test_rotary_in_a_view_under_autograd():
    qkv, (cos, sin) = leaf(2, 5, 3, 2, HIDDEN), tables(9, 24)
    turned, expected = qkv.clone(), qkv.clone()
    fattn.apply_rotary(turned[:, :, 0], cos, sin, seqlen_offsets=4, inplace=True)
    expected[:, :, 0] = rotated(qkv[:, :, 0], cos[4:], sin[4:])
    check_with_gradients([turned], [expected], [qkv])


def test_packed_rotary_with_offsets():
    x, (cos, sin) = torch.randn(5, 2, HIDDEN), tables(9, 32)
    offsets, starts = torch.tensor([6, 1], dtype=torch.int32), torch.tensor([0, 2, 5], dtype=torch.int32)
    positions = [6, 7, 1, 2, 3]
    torch.testing.assert_close(
        fattn.apply_rotary(x, cos, sin, offsets, starts), rotated(x, cos[positions], sin[positions])
    )


def test_both_trace_without_a_graph_break():
    x, residual, weight, bias = leaves = (
        leaf(1, 7, 2, HIDDEN),
        leaf(1, 7, 2, HIDDEN),
        leaf(HIDDEN),
        leaf(HIDDEN),
    )
    cos, sin = tables(7, 32)

    def layer(x, residual):
        y, r = fattn.layer_norm(x, weight, bias, residual, prenorm=True)
        return fattn.apply_rotary(y, cos, sin), r

    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True)
    check_with_gradients(compiled(x, residual), layer(x, residual), leaves)


def test_refusals_name_the_argument():
    x, weight = torch.randn(3, HIDDEN), torch.ones(HIDDEN)
    with pytest.raises(ValueError, match=r"FATTN_WEIGHT has shape \(32\)"):
        fattn.rms_norm(x, weight[:32])
    with pytest.raises(TypeError, match="out_dtype is float16"):
        fattn.rms_norm(x, weight, out=x, out_dtype=torch.float16)
    with pytest.raises(ValueError, match="rowscale requires a gradient"):
        fattn.rms_norm(x, weight, rowscale=leaf(3))
    with pytest.raises(ValueError, match="FATTN_ROTARY_COS has 2 positions"):
        fattn.apply_rotary(x.view(1, 3, 1, HIDDEN), *tables(2, 32))
