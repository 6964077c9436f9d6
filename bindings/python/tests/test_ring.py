"""Ring attention on torch.distributed, one process a rank, against the one-device result."""

import multiprocessing

import pytest
import reference
import torch
import torch.distributed as dist

from fattn.torch import ring_attention, zigzag_order


def rank_main(rank, ranks, meeting):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=ranks)
    torch.manual_seed(0)
    for causal in (False, True):
        inputs = reference.qkv(queries=48, keys=48, grad=True)
        dout = reference.randn(*inputs[0].shape)
        out = reference.attention(*inputs, causal=causal, softcap=5.0)[0]
        expected = (out, *torch.autograd.grad(out, inputs, dout))

        own = torch.from_numpy(zigzag_order(48, ranks)).chunk(ranks)[rank]
        shards = [x[:, own] for x in inputs]
        out = ring_attention(*shards, causal=causal, softcap=5.0)
        found = (out, *torch.autograd.grad(out, shards, dout[:, own]))
        reference.assert_close(found, [x[:, own] for x in expected])
    dist.destroy_process_group()


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_ring(ranks, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    multiprocessing.set_forkserver_preload(["torch", "fattn.torch"])
    torch.multiprocessing.start_processes(
        rank_main, (ranks, tmp_path / "store"), ranks, start_method="forkserver"
    )


def test_zigzag_balances_causal_work():
    assert len(set(zigzag_order(48, 4).reshape(4, -1).sum(1))) == 1
    with pytest.raises(ValueError, match="multiple of 8"):
        zigzag_order(12, 4)
