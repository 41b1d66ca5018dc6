"""Softmax loss: cross-entropy on a linear classifier."""

import torch.nn.functional as F
from torch import Tensor, nn

from lossbook.losses.checks import checked
from lossbook.losses.precision import linear


class SoftmaxLoss(nn.Module):
    """L_S = −log softmax(Wx + b)_y, averaged over the batch. Give its weights to the optimiser."""

    def __init__(self, classes: int, width: int, bias: bool = False) -> None:
        super().__init__()
        self.classifier = nn.Linear(width, classes, bias=bias)

    def scores(self, features: Tensor) -> Tensor:
        """Wx + b: (B, D) to (B, K). The largest is the predicted class."""
        return linear(features, self.classifier.weight, self.classifier.bias)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to a scalar."""
        x, y = checked(features, labels, *self.classifier.weight.shape)
        return F.cross_entropy(self.scores(x), y, reduction="sum") / max(len(y), 1)
