"""Embeds sentences with all-MiniLM-L6-v2 as one packed batch, its layers' attention and norms in libfattn.

The embeddings are checked against the stock model's. --capture saves each layer's Q, K and V, which --replay
runs on a machine that cannot download the model.
"""

import argparse
import sys
from typing import Any

import torch
from torch import Tensor

import fattn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A man is eating food.",
    "A man is eating a piece of bread.",
    "The graphics card ran out of memory halfway through training.",
    "Hello!",
    "Our GPU had too little memory to finish the run.",
    "It is a truth universally acknowledged, that a single man in possession of a good fortune, must be "
    "in want of a wife. However little known the feelings or views of such a man may be on his first "
    "entering a neighbourhood, this truth is so well fixed in the minds of the surrounding families, that"
    " he is considered the rightful property of some one or other of their daughters.",
]


def attend(qkv: Tensor, starts: Tensor) -> Tensor:
    """qkv is (tokens, 3, heads, dim); q, k and v are views of it."""
    if fattn.default_device() != "cpu":
        qkv = qkv.half()
    longest = int(starts.diff().max())
    q, k, v = qkv.unbind(1)
    out: Tensor = fattn.attention(
        q, k, v, cu_seqlens_q=starts, cu_seqlens_k=starts, max_seqlen_q=longest, max_seqlen_k=longest
    )
    return out.float()


def add_and_norm(block: Any, hidden: Tensor, residual: Tensor) -> Any:
    norm = block.LayerNorm
    return fattn.layer_norm(block.dense(hidden), norm.weight, norm.bias, residual, eps=norm.eps)


def embed(model: Any, tokens: list[list[int]]) -> tuple[Tensor, dict[str, Tensor]]:
    """Mean-pooled embeddings with no padding anywhere, and the inputs of every attention call."""
    lengths = [len(ids) for ids in tokens]
    starts = torch.tensor([0, *lengths]).cumsum(0, dtype=torch.int32)
    ids = torch.tensor([token for sentence in tokens for token in sentence])[None]
    positions = torch.cat([torch.arange(length) for length in lengths])[None]
    hidden = model.embeddings(input_ids=ids, position_ids=positions, token_type_ids=torch.zeros_like(ids))[0]
    captured = []
    for layer in model.encoder.layer:
        own = layer.attention.self
        qkv = torch.stack([own.query(hidden), own.key(hidden), own.value(hidden)], dim=1)
        qkv = qkv.unflatten(-1, (model.config.num_attention_heads, -1))
        captured.append(qkv.half())
        hidden = add_and_norm(layer.attention.output, attend(qkv, starts).flatten(1), hidden)
        hidden = add_and_norm(layer.output, layer.intermediate(hidden), hidden)
    pooled = torch.stack([sentence.mean(0) for sentence in hidden.split(lengths)])
    return pooled, {"starts": starts, "layers": torch.stack(captured)}


def compare_with_stock(sentences: list[str], capture: str | None) -> float:
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)
    ours, captured = embed(model, tokenizer(sentences, truncation=True)["input_ids"])
    if capture:
        torch.save(captured, capture)
    padded = tokenizer(sentences, padding=True, truncation=True, return_tensors="pt")
    # A sum points the way the mean does.
    stock = (model(**padded).last_hidden_state * padded["attention_mask"][..., None]).sum(1)
    cosines = torch.cosine_similarity(ours, stock)
    similarity = torch.cosine_similarity(ours[:, None], ours[None], dim=-1).fill_diagonal_(-1)
    print("cosine to stock   nearest   sentence")
    for index, sentence in enumerate(sentences):
        print(f"{cosines[index]:15.7f}   {int(similarity[index].argmax()):7}   {index}: {sentence[:62]}")
    return float(cosines.min())


def replay(path: str) -> float:
    """The worst cosine of any token's attention output to PyTorch's in float64."""
    captured = torch.load(path)
    starts, cosines = captured["starts"], []
    for qkv in captured["layers"].float():
        exact = [
            torch.nn.functional.scaled_dot_product_attention(*sentence.permute(1, 2, 0, 3)).transpose(0, 1)
            for sentence in qkv.double().split(starts.diff().tolist())
        ]
        cosines.append(torch.cosine_similarity(attend(qkv, starts).flatten(1), torch.cat(exact).flatten(1)))
    return float(torch.cat(cosines).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--device", help="hip:N, cuda:N or cpu; by default the best there is")
    parser.add_argument("--capture", metavar="FILE")
    parser.add_argument("--replay", metavar="FILE")
    arguments = parser.parse_args()
    fattn.set_default_device(arguments.device)
    torch.set_grad_enabled(False)
    worst = (
        replay(arguments.replay)
        if arguments.replay
        else compare_with_stock(arguments.sentences, arguments.capture)
    )
    print(f"{fattn.default_device()}: worst cosine {worst:.7f}")
    sys.exit(0 if worst >= 0.999 else "that is below 0.999")


if __name__ == "__main__":
    main()
