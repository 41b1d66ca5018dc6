"""The book's feature losses as training sees them, one class each.

They name `lossbook.losses` only inside their methods, so checking a setting imports no torch.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

import lossbook
from lossbook.core.fields import Positive, Rate, Weight
from lossbook.mnist.objective import Objective

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

FLOAT32_EPSILON = 2**-23


def unit_length(features: Tensor) -> Tensor:
    import torch.nn.functional as F

    return F.normalize(features, dim=-1)


class Softmax(Objective):
    """L_S alone."""

    def build(self, classes: int, width: int) -> None:
        self.softmax = lossbook.losses.SoftmaxLoss(classes, width)

    def start_from(self, weights: Tensor) -> None:
        self.softmax.classifier.weight.data.copy_(weights)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.softmax(features, labels)

    def scores(self, features: Tensor) -> Tensor:
        return self.softmax.scores(features)


class Center(Softmax):
    """L_S + λ L_C."""

    lam: Weight = 0.1
    alpha: Rate = 0.5

    def build(self, classes: int, width: int) -> None:
        super().build(classes, width)
        self.center = lossbook.losses.CenterLoss(classes, width, self.alpha)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.softmax(features, labels) + self.lam * self.center(features, labels)

    def title(self) -> str:
        return f"{self.name}, λ = {self.lam:g}" if self.lam else "softmax (λ = 0)"

    def centers(self) -> Tensor:
        return self.center.centers

    def pulls_to_centers(self) -> bool:
        return self.lam > 0


class CenterOnly(Objective):
    """L_C alone."""

    alpha: Rate = 0.5

    def build(self, classes: int, width: int) -> None:
        self.center = lossbook.losses.CenterLoss(classes, width, self.alpha)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.center(features, labels)

    def centers(self) -> Tensor:
        return self.center.centers


class Triplet(Objective):
    """Triplet loss, on the unit circle or in the free plane."""

    margin: Positive = 0.2
    mining: Literal["semi-hard", "all", "hardest"] = "semi-hard"
    normalize: bool = True

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return lossbook.losses.triplet_loss(
            features, labels, self.margin, self.mining, self.normalize
        )

    def project(self, features: Tensor) -> Tensor:
        return unit_length(features) if self.normalize else features

    def title(self) -> str:
        return f"{self.name}, {'circle' if self.normalize else 'plane'}"

    def resolution(self) -> float:
        return self.margin / 10

    def ran_away(self, features: np.ndarray) -> bool:
        """So far apart that float32 rounds the margin to nothing."""
        return bool(features.var(axis=0).sum() * FLOAT32_EPSILON > self.margin)

    def peak_rate(self, network: str) -> float | None:
        """With no BatchNorm and no unit length, features grow without bound at the common rate."""
        return 0.001 if network == "lenets++" and not self.normalize else None


class _Margin(Objective):
    """A classifier that sees only angles, so its features are measured at unit length."""

    scale: Positive = 10.0
    if TYPE_CHECKING:  # Made by `build`. Annotated at run time, it would become a setting.
        head: lossbook.losses.MarginLoss

    def start_from(self, weights: Tensor) -> None:
        self.head.classifier.weight.data.copy_(weights)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.head(features, labels)

    def scores(self, features: Tensor) -> Tensor:
        return self.head.scores(features)

    def project(self, features: Tensor) -> Tensor:
        return unit_length(features)


class CosFace(_Margin):
    """The margin comes off the true class's cosine."""

    name = "cosface"
    margin: Annotated[Weight, Field(lt=2)] = 0.1

    def build(self, classes: int, width: int) -> None:
        self.head = lossbook.losses.CosFaceLoss(classes, width, self.scale, self.margin)


class ArcFace(_Margin):
    """The margin, in radians, is added to the true class's angle."""

    name = "arcface"
    margin: Annotated[Weight, Field(lt=2, description="radians")] = 0.1

    def build(self, classes: int, width: int) -> None:
        self.head = lossbook.losses.ArcFaceLoss(classes, width, self.scale, self.margin)
