"""The two networks that map images (B, C, 28, 28) to features (B, D)."""

import math

import torch
from torch import Tensor, nn

from lossbook.core import hardware


class FeatureNetwork(nn.Module):
    """Pixels from 0 to 255 to features: a body, in bf16 where asked, then one linear layer.

    `head_factor` multiplies the short recipe's rate for the loss's own weights. In a short run
    with a large λ, a classifier that learns at the common rate can leave two classes on one ray.
    """

    def __init__(self, body: nn.Sequential, hidden: int, width: int, head_factor: float) -> None:
        super().__init__()
        self.body = body
        self.plane = nn.Linear(hidden, width)
        self.head_factor = head_factor
        self.bf16 = False

    def forward(self, pixels: Tensor) -> Tensor:
        x = (pixels - 127.5) / 128
        x = x.contiguous(memory_format=hardware.memory_format(x.device))
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.bf16):
            hidden = self.body(x)
        return self.plane(hidden.to(self.plane.weight.dtype))


def lenets_plus_plus(channels: int = 1, width: int = 2) -> FeatureNetwork:
    """Wen's LeNets++: three stages of two 5×5 convolutions with PReLU, then 2×2 max pooling."""
    body = nn.Sequential(
        nn.Conv2d(channels, 32, 5, padding=2), nn.PReLU(32),
        nn.Conv2d(32, 32, 5, padding=2), nn.PReLU(32),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 5, padding=2), nn.PReLU(64),
        nn.Conv2d(64, 64, 5, padding=2), nn.PReLU(64),
        nn.MaxPool2d(2),
        nn.Conv2d(64, 128, 5, padding=2), nn.PReLU(128),
        nn.Conv2d(128, 128, 5, padding=2), nn.PReLU(128),
        nn.MaxPool2d(2),
        nn.Flatten(),
    )  # fmt: skip
    return FeatureNetwork(body, 128 * 3 * 3, width, head_factor=25)


def small(channels: int = 1, width: int = 2) -> FeatureNetwork:
    """A network that draws the same pictures with 1% of the arithmetic."""
    body = nn.Sequential(
        nn.Conv2d(channels, 16, 6, stride=2, bias=False), nn.BatchNorm2d(16), nn.ReLU(True),
        nn.Conv2d(16, 32, 3, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(32), nn.ReLU(True),
        nn.Conv2d(32, 32, 3, bias=False), nn.BatchNorm2d(32), nn.ReLU(True),
        nn.Flatten(),
        nn.Linear(32 * 3 * 3, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(True),
        nn.Linear(64, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(True),
    )  # fmt: skip
    return FeatureNetwork(body, 64, width, head_factor=5)


NETWORKS = {"small": small, "lenets++": lenets_plus_plus}


def xavier(weight: Tensor, generator: torch.Generator) -> Tensor:
    """Fill `weight` as Caffe's Xavier does: uniform in ±√(3/fan-in)."""
    bound = math.sqrt(3 / weight[0].numel())
    return nn.init.uniform_(weight, -bound, bound, generator=generator)


def initialise(network: nn.Module, generator: torch.Generator) -> None:
    """Xavier weights, and biases at zero."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            xavier(layer.weight, generator)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
