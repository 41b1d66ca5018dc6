"""The two networks that map an image (B, 1, 28, 28) to a point in the plane (B, 2)."""

import math

import torch
from torch import Tensor, nn

from lossbook.mnist.fourier import FourierSequential


class FeatureNetwork(nn.Module):
    """A body, in bf16 where asked, then a linear layer to the plane in float32."""

    def __init__(self, body: nn.Sequential, width: int) -> None:
        super().__init__()
        self.body = body
        self.plane = nn.Linear(width, 2)
        self.bf16 = False

    def forward(self, pixels: Tensor) -> Tensor:
        x = ((pixels - 127.5) / 128).contiguous(memory_format=torch.channels_last)
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.bf16):
            hidden = self.body(x)
        return self.plane(hidden.float())


def lenets_plus_plus() -> FeatureNetwork:
    """Wen's LeNets++: three stages of two 5×5 convolutions with PReLU, then 2×2 max pooling."""
    body = FourierSequential()
    for inputs, width in [(1, 32), (32, 64), (64, 128)]:
        body.extend([nn.Conv2d(inputs, width, 5, padding=2), nn.PReLU(width)])
        body.extend([nn.Conv2d(width, width, 5, padding=2), nn.PReLU(width), nn.MaxPool2d(2)])
    return FeatureNetwork(body.append(nn.Flatten()), 128 * 3 * 3)


def small() -> FeatureNetwork:
    """A network that draws the same pictures with 1% of the arithmetic."""
    body = nn.Sequential(
        nn.Conv2d(1, 16, 6, stride=2, bias=False), nn.BatchNorm2d(16), nn.ReLU(True),
        nn.Conv2d(16, 32, 3, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(32), nn.ReLU(True),
        nn.Conv2d(32, 32, 3, bias=False), nn.BatchNorm2d(32), nn.ReLU(True),
        nn.Flatten(),
        nn.Linear(32 * 3 * 3, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(True),
        nn.Linear(64, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(True),
    )  # fmt: skip
    return FeatureNetwork(body, 64)


NETWORKS = {"small": small, "lenets++": lenets_plus_plus}


def initialise(model: nn.Module, generator: torch.Generator) -> None:
    """Caffe's Xavier: weights uniform in ±√(3/fan-in), biases zero."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            bound = math.sqrt(3 / layer.weight[0].numel())
            nn.init.uniform_(layer.weight, -bound, bound, generator=generator)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
