"""Margin losses: cross-entropy on cosines, with the true class put at a disadvantage."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class MarginLoss(nn.Module):
    """−log softmax(s · cos θ)_y, with the true class's cosine lowered by a margin.

    θ_j is the angle between the feature and class j's weight. Give the weights to the optimiser.
    """

    def __init__(self, classes: int, width: int, scale: float, margin: float) -> None:
        super().__init__()
        self.scale = scale
        self.margin = margin
        self.classifier = nn.Linear(width, classes, bias=False)

    def scores(self, features: Tensor) -> Tensor:
        """cos θ_j, with no margin: (B, D) to (B, K). The largest is the predicted class."""
        return F.normalize(features) @ F.normalize(self.classifier.weight).T

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to a scalar."""
        cosines = self.scores(features)
        true = labels[:, None]
        cosines = cosines.scatter(1, true, self.lowered(cosines.gather(1, true)))
        return F.cross_entropy(self.scale * cosines, labels)

    def lowered(self, cosine: Tensor) -> Tensor:
        """What stands in the place of the true class's cosine."""
        raise NotImplementedError


class CosFaceLoss(MarginLoss):
    """The margin comes off the cosine (Wang et al., 2018)."""

    def lowered(self, cosine: Tensor) -> Tensor:
        """cos θ − m."""
        return cosine - self.margin


class ArcFaceLoss(MarginLoss):
    """The margin, in radians, is added to the angle (Deng et al., 2019)."""

    def lowered(self, cosine: Tensor) -> Tensor:
        """cos(θ + m). Past θ + m = π, where that would rise again, cos θ − m sin m."""
        m = self.margin
        edge = 1 - torch.finfo(cosine.dtype).eps  # At ±1 the slope of arccos is infinite.
        theta = cosine.clamp(-edge, edge).acos()
        return torch.where(theta + m <= math.pi, (theta + m).cos(), cosine - m * math.sin(m))
