"""The two players, for images of 20 × 20 pixels."""

import torch
from torch import nn


class Players(nn.Module):
    """G maps images (B, 1, 20, 20) to features (B, width), and C maps those to K+1 logits."""

    def __init__(self, width: int, known: int, rng: torch.Generator) -> None:
        super().__init__()
        self.G = nn.Sequential(
            nn.Conv2d(1, 16, 6, stride=2), nn.LeakyReLU(), nn.BatchNorm2d(16),
            nn.Conv2d(16, 32, 3), nn.MaxPool2d(2), nn.LeakyReLU(), nn.BatchNorm2d(32),
            nn.Flatten(),
            nn.Linear(32 * 3 * 3, 100), nn.LeakyReLU(), nn.BatchNorm1d(100, affine=False),
            nn.Linear(100, width, bias=False), nn.BatchNorm1d(width),
        )  # fmt: skip
        self.C = nn.Linear(width, known + 1)
        initialise(self, rng)


def initialise(network: nn.Module, rng: torch.Generator) -> None:
    """torch's usual start, uniform in ±1/√fan-in, drawn from `rng`."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            bound = layer.weight[0].numel() ** -0.5
            for weights in layer.parameters():
                nn.init.uniform_(weights, -bound, bound, generator=rng)
