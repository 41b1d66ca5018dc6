"""Softmax loss: cross-entropy on a linear classifier."""

import torch.nn.functional as F
from torch import Tensor, nn

from lossbook.losses.guards import checked_batch, linear, mean


class SoftmaxLoss(nn.Module):
    """L_S = −log softmax(Wx + b)_y, averaged over the batch. Give its weights to the optimiser."""

    def __init__(self, classes: int, width: int, bias: bool = False) -> None:
        super().__init__()
        self.classes, self.width = classes, width
        self.classifier = nn.Linear(width, classes, bias=bias)

    def scores(self, features: Tensor) -> Tensor:
        """Wx + b: (B, D) to (B, K). The largest is the predicted class."""
        return linear(features, self.classifier.weight, self.classifier.bias)

    @checked_batch
    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to a scalar."""
        return mean(F.cross_entropy(self.scores(features), labels, reduction="none"))
