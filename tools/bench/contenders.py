"""One workload's tensors, and the call that each library makes on them. Peers read a contiguous cache."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, flex_attention, sdpa_kernel

import fattn
from workloads import Workload

# From q, k and v, packed as (tokens, heads, dim), to an output with the same elements.
Attention = Callable[..., Any]


def integers(values: Any) -> Tensor:
    return torch.tensor(list(values), dtype=torch.int32, device="cuda")


class Contenders:
    def __init__(self, w: Workload) -> None:
        self.w = w
        normal = partial(torch.randn, dtype=getattr(torch, w.dtype), device="cuda")
        self.q, self.dout = (normal(sum(w.queries), w.heads, w.dim) for _ in range(2))
        self.k, self.v = (normal(sum(w.keys), w.kv_heads, w.dim) for _ in range(2))
        self.starts_q, self.starts_k = (integers([0, *itertools.accumulate(n)]) for n in (w.queries, w.keys))
        self.bias = normal(1, w.heads, w.queries[0], w.keys[0]) if w.bias else None
        self.slopes = 2 ** (-8 * torch.arange(1, w.heads + 1, device="cuda") / w.heads) if w.alibi else None

    def call(self, attention: Attention) -> Callable[[], Tensor]:
        """What to time: it returns the output, or for a backward row, dQ."""
        if not self.w.backward:
            return partial(attention, self.q, self.k, self.v)
        inputs = [x.detach().requires_grad_() for x in (self.q, self.k, self.v)]
        out = attention(*inputs)
        return lambda: torch.autograd.grad(out, inputs, self.dout.view(out.shape), retain_graph=True)[0]

    def batched(self, x: Tensor) -> Any:
        return x.unflatten(0, (len(self.w.keys), -1))

    def ours(self, fp8: bool = False, **options: Any) -> Attention:
        w = self.w
        options |= {"causal": w.causal, "window": w.window, "softcap": w.softcap, "dropout": w.dropout}
        options |= {"bias": self.bias, "alibi_slopes": self.slopes}
        if w.page:
            return self.ours_paged(fp8, options)
        if w.uniform and w.family != "ragged":
            return lambda *qkv: fattn.attention(*map(self.batched, qkv), **options)
        options |= {"cu_seqlens_q": self.starts_q, "cu_seqlens_k": self.starts_k}
        return partial(fattn.attention, max_seqlen_q=max(w.queries), max_seqlen_k=max(w.keys), **options)

    def ours_paged(self, fp8: bool, options: dict[str, Any]) -> Attention:
        w = self.w
        counts = [-(-length // w.page) for length in w.keys]
        pages = torch.randperm(sum(counts), device="cuda").split(counts)
        slots = torch.cat(
            [
                (own[:, None] * w.page + torch.arange(w.page, device="cuda")).flatten()[:length]
                for own, length in zip(pages, w.keys, strict=True)
            ]
        )
        caches = []
        for rows in (self.k, self.v):
            pool = rows.new_zeros(sum(counts) * w.page, w.kv_heads, w.dim).index_copy_(0, slots, rows)
            caches.append((pool.to(torch.float8_e4m3fn) if fp8 else pool).unflatten(0, (-1, w.page)))
        options["page_table"] = torch.nn.utils.rnn.pad_sequence(list(pages), batch_first=True).int()
        attend: Attention = partial(
            fattn.attention,
            k=caches[0],
            v=caches[1],
            seqused_k=integers(w.keys),
            max_seqlen_k=max(w.keys),
            **options,
        )
        if len(set(w.queries)) == 1:
            return lambda q, *_: attend(self.batched(q))
        return lambda q, *_: attend(q, cu_seqlens_q=self.starts_q, max_seqlen_q=max(w.queries))

    def heads_first(self, attend: Callable[..., Any]) -> Attention:
        return lambda *qkv: attend(*(self.batched(x).transpose(1, 2) for x in qkv)).transpose(1, 2)

    def sdpa(self, backend: SDPBackend) -> Attention:
        w, bias = self.w, self.bias
        if bias is not None and w.causal:
            bias = bias + torch.full_like(bias, -torch.inf).triu(1)
        options = {"attn_mask": bias, "dropout_p": w.dropout, "is_causal": w.causal and bias is None}
        attend = partial(functional.scaled_dot_product_attention, enable_gqa=w.heads != w.kv_heads, **options)  # type: ignore[arg-type]
        return self.heads_first(sdpa_kernel(backend)(attend))

    def packed_fa2(self) -> Attention:
        w = self.w
        rest = (self.starts_q, self.starts_k, max(w.queries), max(w.keys), w.dropout, w.causal, False)
        window = (
            {"window_size_left": w.window[0], "window_size_right": w.window[1]}
            if w.window != (-1, -1)
            else {}
        )
        return lambda *qkv: torch.ops.aten._flash_attention_forward(*qkv, *rest, **window)[0]

    def packed_cudnn(self) -> Attention:
        w = self.w
        rest = (None, self.starts_q, self.starts_k, max(w.queries), max(w.keys), True, w.dropout, w.causal)
        return lambda *qkv: torch.ops.aten._cudnn_attention_forward(*qkv, *rest)[0]

    def flex(self) -> Attention:
        w, slopes, length = self.w, self.slopes, self.w.keys[0]
        left, right = w.window[0], 0 if w.causal else w.window[1]

        def shows(_batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
            shown = key >= (query - left if left >= 0 else 0)
            return shown & (key <= query + right) if right >= 0 else shown

        def score(x: Tensor, _batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
            x = w.softcap * torch.tanh(x / w.softcap) if w.softcap else x
            return x - slopes[head] * (query - key).abs() if slopes is not None else x

        mask = (
            flex_attention.create_block_mask(shows, None, None, length, length)
            if max(left, right) >= 0
            else None
        )
        compiled = torch.compile(flex_attention.flex_attention, dynamic=False)
        return self.heads_first(partial(compiled, score_mod=score, block_mask=mask, enable_gqa=True))

    def peers(self) -> dict[str, Callable[[], Attention]]:
        """Those that have the workload's features. Some will still refuse its shape."""
        w = self.w
        if w.softcap or w.alibi:
            return {"flex": self.flex}
        if w.window != (-1, -1):  # the mask of many documents would not fit in memory
            return {"fa2": self.packed_fa2} | ({"flex": self.flex} if w.uniform else {})
        # cuDNN's causal mask starts at the first key, and its packed path may hang on single queries.
        if w.family == "prefill" or (w.page and not w.uniform):
            return {"fa2": self.packed_fa2}
        if not w.uniform:
            return {"fa2": self.packed_fa2, "cudnn": self.packed_cudnn}
        other = (
            {"efficient": SDPBackend.EFFICIENT_ATTENTION} if w.bias else {"fa2": SDPBackend.FLASH_ATTENTION}
        )
        return {
            name: partial(self.sdpa, backend)
            for name, backend in (other | {"cudnn": SDPBackend.CUDNN_ATTENTION}).items()
        }

    def variants(self) -> dict[str, Callable[[], Attention]]:
        """Our other ways of doing the same."""
        if self.w.family == "decode":
            return {"fp8": partial(self.ours, fp8=True)}
        chosen = (
            ["portable"]
            if self.w.family == "dense"
            else ["portable", "deterministic"]
            if self.w.backward
            else []
        )
        return {name: partial(self.ours, **{name: True}) for name in chosen}
