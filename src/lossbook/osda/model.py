"""Saito's generator G and classifier C, for a stack of R independent runs at once.

One such network is too small to keep a core busy, so each layer holds R sets of weights and
applies them in one batched product. Activations are (R, units, B): run, unit, image.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HIDDEN = 100


class Linear(nn.Module):
    """R copies of `nn.Linear`, each initialised as torch does it, from its own generator."""

    def __init__(self, inputs: int, outputs: int, generators: Sequence[torch.Generator]) -> None:
        super().__init__()

        def draw(*shape: int) -> nn.Parameter:
            uniform = torch.stack([torch.rand(shape, generator=g) for g in generators])
            return nn.Parameter((2 * uniform - 1) / inputs**0.5)

        self.weight, self.bias = draw(outputs, inputs), draw(outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, x)


class Block(nn.Module):
    """Linear(100), BatchNorm, LeakyReLU."""

    def __init__(self, inputs: int, generators: Sequence[torch.Generator]) -> None:
        super().__init__()
        self.linear = Linear(inputs, HIDDEN, generators)
        self.norm = nn.BatchNorm1d(len(generators) * HIDDEN)

    def forward(self, x: Tensor, domains: int) -> Tensor:
        # Each domain is normalised by its own batch statistics, as in separate forward passes.
        parts = self.linear(x).flatten(0, 1)[None].chunk(domains, dim=2)
        normalised = torch.cat([self.norm(part.contiguous()) for part in parts], dim=2)
        return F.leaky_relu(normalised).view(len(x), HIDDEN, -1)


class Networks(nn.Module):
    def __init__(self, width: int, known: int, generators: Sequence[torch.Generator]) -> None:
        super().__init__()
        self.first, self.second = Block(width, generators), Block(HIDDEN, generators)
        self.last = Linear(HIDDEN, known + 1, generators)

    def G(self, features: Tensor, domains: int = 1) -> Tensor:
        """(R, B, D) to (R, B, 100). The B images are `domains` equal batches, end to end."""
        return self.second(self.first(features.mT, domains), domains).mT

    def C(self, hidden: Tensor) -> Tensor:
        """(R, B, 100) to logits (R, B, K+1), the last for unknown."""
        return self.last(hidden.mT).mT
