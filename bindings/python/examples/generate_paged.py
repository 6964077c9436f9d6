"""Generates text with SmolLM2 by continuous batching on a 16-token paged cache: one libfattn call a layer.

Each step packs prompt chunks and single-token decodes into one batch. Requests join as others finish and take
over their pages. The result is checked against stock transformers: on the CPU, in fp32, the greedy tokens
must be the same; on a GPU, where attention is fp16, the logits must agree within 16-bit error.
"""

import argparse
import sys
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

import fattn

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = [
    "What is the capital of France?",
    "Write one sentence about graphics cards.",
    "Count from one to ten.",
    "Why is the sky blue? Answer briefly, as you would to a child who has just asked for the third time.",
]
PAGE_SIZE = 16
MAX_RUNNING = 3
PREFILL_CHUNK = 32


@dataclass
class Request:
    tokens: list[int]
    cached: int = 0
    pages: list[int] = field(default_factory=list)
    logits: list[Tensor] = field(default_factory=list)  # one row for each generated token


class Engine:
    def __init__(self, model: Any, longest: int, dtype: torch.dtype) -> None:
        self.model, self.dtype = model, dtype
        config = model.config
        self.table_width = -(-longest // PAGE_SIZE)
        self.free_pages = list(range(MAX_RUNNING * self.table_width))
        pool = (len(self.free_pages), PAGE_SIZE, config.num_key_value_heads, config.head_dim)
        # NaN shows that a slot which was never written never matters.
        self.cache = torch.full((config.num_hidden_layers, 2, *pool), torch.nan, dtype=dtype)
        angles = torch.outer(torch.arange(self.table_width * PAGE_SIZE), model.model.rotary_emb.inv_freq)
        self.cos, self.sin = angles.cos(), angles.sin()

    def step(self, running: list[Request]) -> None:
        """Feeds each request its next chunk, and extends those that have caught up by a token."""
        chunks = [request.tokens[request.cached :][:PREFILL_CHUNK] for request in running]
        table = torch.full((len(running), self.table_width), -1, dtype=torch.int32)
        for row, request, chunk in zip(table, running, chunks, strict=True):
            while len(request.pages) * PAGE_SIZE < request.cached + len(chunk):
                request.pages.append(self.free_pages.pop())
            row[: len(request.pages)] = torch.tensor(request.pages)
        starts = torch.tensor([0, *map(len, chunks)]).cumsum(0, dtype=torch.int32)
        cached = torch.tensor([request.cached for request in running], dtype=torch.int32)

        body = self.model.model
        hidden = body.embed_tokens(torch.tensor([token for chunk in chunks for token in chunk]))
        for layer, (k_cache, v_cache) in zip(body.layers, self.cache, strict=True):
            own, normed = layer.self_attn, layer.input_layernorm(hidden)
            q, k, v = (
                project(normed).unflatten(-1, (-1, own.head_dim)).to(self.dtype)
                for project in (own.q_proj, own.k_proj, own.v_proj)
            )
            out = fattn.attention_with_kvcache(
                q,
                k_cache,
                v_cache,
                cached,
                page_table=table,
                cu_seqlens_q=starts,
                max_seqlen_q=max(map(len, chunks)),
                k_new=k,
                v_new=v,
                cu_seqlens_new=starts,
                rotary_cos=self.cos,
                rotary_sin=self.sin,
                causal=True,
            )
            hidden = hidden + own.o_proj(out.flatten(1).float())
            hidden = hidden + layer.mlp(layer.post_attention_layernorm(hidden))

        last_logits = self.model.lm_head(body.norm(hidden[starts[1:] - 1]))
        for request, chunk, logits in zip(running, chunks, last_logits, strict=True):
            request.cached += len(chunk)
            if request.cached == len(request.tokens):
                request.logits.append(logits)
                request.tokens.append(int(logits.argmax()))

    def serve(self, requests: list[Request], new_tokens: int, stop: int) -> None:
        waiting = deque(requests)
        running: list[Request] = []
        while waiting or running:
            if waiting and len(running) < MAX_RUNNING:
                running.append(waiting.popleft())
            self.step(running)
            for request in [request for request in running if request.logits]:
                if len(request.logits) == new_tokens or request.tokens[-1] == stop:
                    running.remove(request)
                    self.free_pages += request.pages


def agrees_with_stock(model: Any, request: Request, dtype: torch.dtype) -> bool:
    """One stock pass over the finished text gives the logits, and so the greedy choice, of every step."""
    ours, generated = torch.stack(request.logits), len(request.logits)
    stock = model(torch.tensor([request.tokens[:-1]]), logits_to_keep=generated).logits[0]
    error = float((ours - stock).abs().max() / stock.abs().max())
    same = stock.argmax(-1).tolist() == request.tokens[-generated:]
    print(f"  {generated} tokens; same as stock: {same}; logits off by {error:.1e}")
    if dtype == torch.float32:
        return bool(same)
    # Each layer rounds once more, and independent errors add in quadrature.
    return bool(error <= torch.finfo(dtype).eps * model.config.num_hidden_layers**0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="*", default=PROMPTS)
    parser.add_argument("--device", help="hip:N, cuda:N or cpu; by default the best there is")
    parser.add_argument("--tokens", type=int, default=24, help="the most to generate for each prompt")
    arguments = parser.parse_args()
    if arguments.tokens < 1:
        parser.error(f"--tokens is {arguments.tokens}; it must be at least 1")
    fattn.set_default_device(arguments.device)
    dtype = torch.float32 if fattn.default_device() == "cpu" else torch.float16
    torch.set_grad_enabled(False)

    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    chats = [[{"role": "user", "content": prompt}] for prompt in arguments.prompts]
    requests = [
        Request(ids) for ids in tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    ]
    longest = max(len(request.tokens) for request in requests) + arguments.tokens
    Engine(model, longest, dtype).serve(requests, arguments.tokens, tokenizer.eos_token_id)

    verdicts = []
    for prompt, request in zip(arguments.prompts, requests, strict=True):
        print(f"{prompt}\n  {tokenizer.decode(request.tokens[-len(request.logits) :])!r}")
        verdicts.append(agrees_with_stock(model, request, dtype))
    print(
        f"{fattn.default_device()}: {sum(verdicts)} of {len(verdicts)} requests agree with stock transformers"
    )
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
