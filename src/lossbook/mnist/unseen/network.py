"""The network that maps drawings (B, 1, 32, 32) to features (B, D)."""

from torch import Tensor, nn

from lossbook.mnist.networks import FeatureNetwork


class Network(FeatureNetwork):
    """Four convolutions, a linear layer, and a BatchNorm that centres and scales the features."""

    def __init__(self, width: int) -> None:
        body = nn.Sequential(
            nn.Conv2d(1, 16, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(16), nn.ReLU(True),
            nn.Conv2d(16, 32, 3, padding=1, bias=False), nn.MaxPool2d(2),
            nn.BatchNorm2d(32), nn.ReLU(True),
            nn.Conv2d(32, 64, 3, padding=1, bias=False), nn.MaxPool2d(2),
            nn.BatchNorm2d(64), nn.ReLU(True),
            nn.Conv2d(64, 64, 3, padding=1, bias=False),
            nn.BatchNorm2d(64), nn.ReLU(True),
            nn.Flatten(),
        )  # fmt: skip
        super().__init__(body, 64 * 4 * 4, width, head_factor=5)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.norm(super().forward(pixels))
