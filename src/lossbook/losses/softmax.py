"""Softmax loss: cross-entropy on a linear classifier."""

import torch.nn.functional as F
from torch import Tensor, nn


class SoftmaxLoss(nn.Module):
    """L_S = −log softmax(Wx + b)_y, averaged over the batch. Give its weights to the optimiser."""

    def __init__(self, classes: int, width: int, bias: bool = False) -> None:
        super().__init__()
        self.classifier = nn.Linear(width, classes, bias=bias)

    def scores(self, features: Tensor) -> Tensor:
        """Wx + b: (B, D) to (B, K). The largest is the predicted class."""
        return self.classifier(features)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to a scalar."""
        return F.cross_entropy(self.scores(features), labels)
