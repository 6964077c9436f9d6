"""Trains a 10M-parameter GPT in bf16 with libfattn and with PyTorch's SDPA, and compares the losses.

Each seed gives both runs the same weights and batches. The text is the Python language reference, which comes
with Python. It needs a GPU to finish in reasonable time; --small is a quick check for a CPU.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
from torch import Tensor, nn

import fattn.torch

Attention = Callable[..., Tensor]
ATTENTIONS: dict[str, Attention] = {
    "libfattn": fattn.torch.scaled_dot_product_attention,
    "PyTorch SDPA": nn.functional.scaled_dot_product_attention,
}
HEAD_DIM = 64


class Block(nn.Module):
    def __init__(self, width: int, attention: Attention) -> None:
        super().__init__()
        self.attention = attention
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, -1, HEAD_DIM)).permute(2, 0, 3, 1, 4)
        x = x + self.mix(self.attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        result: Tensor = x + self.mlp(x)
        return result


class Gpt(nn.Module):
    def __init__(self, layers: int, width: int, context: int, attention: Attention) -> None:
        super().__init__()
        self.bytes, self.positions = nn.Embedding(256, width), nn.Embedding(context, width)
        for embedding in (self.bytes, self.positions):
            nn.init.normal_(embedding.weight, std=0.02)
        blocks = [Block(width, attention) for _ in range(layers)]
        self.body = nn.Sequential(*blocks, nn.LayerNorm(width), nn.Linear(width, 256))

    def forward(self, text: Tensor) -> Tensor:
        logits: Tensor = self.body(self.bytes(text) + self.positions.weight)
        return logits


def train(attention: Attention, seed: int, text: Tensor, steps: int, small: bool) -> list[float]:
    layers, width, context, batch = (2, 64, 64, 8) if small else (6, 384, 256, 64)
    torch.manual_seed(seed)
    model = Gpt(layers, width, context, attention).to(text.device)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 1e-3, steps, pct_start=0.1, cycle_momentum=False
    )
    windows, losses = text.unfold(0, context + 1, 1), []
    for rows in torch.randint(len(windows), (steps, batch)).to(text.device):
        sample = windows[rows]
        with torch.autocast(text.device.type, torch.bfloat16):
            loss = nn.functional.cross_entropy(model(sample[:, :-1]).flatten(0, 1), sample[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        losses.append(loss.detach())
    return torch.stack(losses).tolist()


def plot(record: dict[str, Any], path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 3.6), layout="constrained")
    for (name, runs), width in zip(record["losses"].items(), (2.4, 0.8), strict=True):
        axes.plot(runs[0], label=name, linewidth=width)
    axes.set(xlabel="step", ylabel="training loss (nats a byte)", title=f"One seed, bf16, {record['device']}")
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=3, choices=range(2, 10))
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--losses", type=Path, help="write every step's loss to this JSON file")
    parser.add_argument("--plot", type=Path, help="draw the first seed's two curves to this image")
    arguments = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    text = torch.tensor(list("".join(topics.values()).encode()), device=device)
    losses = {
        name: [
            train(attention, seed, text, arguments.steps, arguments.small) for seed in range(arguments.seeds)
        ]
        for name, attention in ATTENTIONS.items()
    }
    record = {"device": torch.cuda.get_device_name() if device == "cuda" else "CPU", "losses": losses}
    if arguments.losses:
        arguments.losses.write_text(json.dumps(record))
    if arguments.plot:
        plot(record, arguments.plot)

    ours, theirs = ([statistics.mean(run[-20:]) for run in runs] for runs in losses.values())
    for name, finals in zip(losses, (ours, theirs), strict=True):
        print(f"{name:13} last 20 steps' loss by seed:", *(f"{loss:.4f}" for loss in finals))
    gap, spread = max(abs(a - b) for a, b in zip(ours, theirs, strict=True)), max(theirs) - min(theirs)
    print(f"{record['device']}: largest gap at one seed {gap:.4f}; spread between seeds {spread:.4f}")
    sys.exit(0 if gap <= spread else "the gap is wider than the spread")


if __name__ == "__main__":
    main()
