"""Networks from images (B, C, S, S), which run from −1 to 1, to features (B, D).

Each is made by a function `(channels, width)`, and so is one of your own.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lossbook.core import hardware
from lossbook.mnist import fourier


class FeatureNetwork(nn.Module):
    """A body, in bf16 where that is quick, then the last layers in float32."""

    def __init__(self, body: nn.Sequential, *last: nn.Module) -> None:
        super().__init__()
        self.body, self.last = body, nn.Sequential(*last)
        self.bf16 = False

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 4:
            x = x.contiguous(memory_format=hardware.memory_format(x.device))
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.bf16):
            hidden = self.body(x)
        return self.last(hidden.to(x.dtype))

    def speed_up(self, device: torch.device, side: int, bf16: bool) -> None:
        """Take the form that is quickest on `device`, for images of that `side`."""
        self.bf16 = bf16 and hardware.native_bf16(device)
        if device.type == "cpu" and fourier.suits(self.body, side):
            self.body = fourier.FourierSequential(*self.body)
        self.to(memory_format=hardware.memory_format(device))  # type: ignore[call-overload]


class Flatten(nn.Flatten):
    """First averages maps of any other size to side × side, so that any image fits."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(
            x if x.shape[-1] == self.side else F.adaptive_avg_pool2d(x, self.side)
        )


class Enlarge(nn.Module):
    """Brings a smaller image up to 28 × 28, as layers with no padding would leave nothing of it."""

    def forward(self, x: Tensor) -> Tensor:
        return x if x.shape[-1] >= 28 else F.interpolate(x, 28, mode="bilinear")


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
        Flatten(3),
    )  # fmt: skip
    return FeatureNetwork(body, nn.Linear(128 * 3 * 3, width))


def small(channels: int = 1, width: int = 2) -> FeatureNetwork:
    """A network that draws the same pictures with 1% of the arithmetic."""
    body = nn.Sequential(
        Enlarge(),
        nn.Conv2d(channels, 16, 6, stride=2, bias=False), nn.BatchNorm2d(16), nn.ReLU(True),
        nn.Conv2d(16, 32, 3, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(32), nn.ReLU(True),
        nn.Conv2d(32, 32, 3, bias=False), nn.BatchNorm2d(32), nn.ReLU(True),
        Flatten(3),
        nn.Linear(32 * 3 * 3, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(True),
        nn.Linear(64, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(True),
    )  # fmt: skip
    return FeatureNetwork(body, nn.Linear(64, width))


def conv4(channels: int = 1, width: int = 64) -> FeatureNetwork:
    """Four convolutions, a linear layer, and a BatchNorm that centres and scales the features."""
    body = nn.Sequential(
        nn.Conv2d(channels, 16, 4, stride=2, padding=1, bias=False),
        nn.BatchNorm2d(16), nn.ReLU(True),
        nn.Conv2d(16, 32, 3, padding=1, bias=False), nn.MaxPool2d(2),
        nn.BatchNorm2d(32), nn.ReLU(True),
        nn.Conv2d(32, 64, 3, padding=1, bias=False), nn.MaxPool2d(2),
        nn.BatchNorm2d(64), nn.ReLU(True),
        nn.Conv2d(64, 64, 3, padding=1, bias=False),
        nn.BatchNorm2d(64), nn.ReLU(True),
        Flatten(4),
    )  # fmt: skip
    return FeatureNetwork(body, nn.Linear(64 * 4 * 4, width), nn.BatchNorm1d(width))


class Residual(nn.Module):
    """Two 3×3 convolutions that halve the image, added to a shortcut around them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.long = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(outputs), nn.ReLU(True),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs),
        )  # fmt: skip
        self.short = nn.Sequential(
            nn.AvgPool2d(2, ceil_mode=True),
            nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs),
        )  # fmt: skip

    def forward(self, x: Tensor) -> Tensor:
        return (self.long(x) + self.short(x)).relu()


def resnet(channels: int = 3, width: int = 2) -> FeatureNetwork:
    """A small ResNet for photographs: a convolution, three residual blocks, and a global mean."""
    body = nn.Sequential(
        nn.Conv2d(channels, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU(True),
        Residual(16, 32), Residual(32, 64), Residual(64, 128),
        Flatten(1),
    )  # fmt: skip
    return FeatureNetwork(body, nn.Linear(128, width))


def head(channels: int, width: int = 2) -> FeatureNetwork:
    """For inputs that are feature vectors (B, channels) already: three hidden layers."""
    body = nn.Sequential(
        nn.Linear(channels, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU(True),
        nn.Linear(128, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(True),
        nn.Linear(64, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(True),
    )  # fmt: skip
    return FeatureNetwork(body, nn.Linear(64, width))


class Network(NamedTuple):
    """A network, with the short schedule's defaults for it.

    They were chosen on held-out images, but for the ResNet's, which are those of `conv4`.
    `head_factor` multiplies the rate for the loss's own weights. In a short run with a large λ,
    a classifier that learns at the common rate can leave two classes on one ray.
    """

    make: Callable[[int, int], nn.Module]
    epochs: float = 3.0
    lr: float = 0.004  # Low enough for a network that has no BatchNorm.
    head_factor: float = 5


BUILT_IN = {
    "small": Network(small, lr=0.02),
    "lenets++": Network(lenets_plus_plus, epochs=1.0, head_factor=25),
    "conv4": Network(conv4, lr=0.007),
    "resnet": Network(resnet, lr=0.007),
    "head": Network(head, lr=0.02),
}
LIGHT = ("small", "conv4", "head")  # On a CPU, these are quickest side by side, a core each.


class OnPixels(nn.Module):
    """A network that takes pixels from 0 to 255."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network((pixels - 127.5) / 128)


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
