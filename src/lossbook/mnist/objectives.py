"""The feature losses as training sees them. Yours is written in the same way as the book's.

Shapes: B images, D feature dimensions, K classes.
"""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch.nn.functional as F
from pydantic import Field
from pydantic.alias_generators import to_snake
from torch import Tensor, nn

from lossbook import losses
from lossbook.core.config import checked_settings, settings_of
from lossbook.core.errors import InputError, check_names
from lossbook.core.fields import Positive, Rate, Weight

BUILT_IN: dict[str, type["Objective"]] = {}
CUSTOM: dict[str, type["Objective"]] = {}
FLOAT32_EPSILON = 2**-23


class Objective(nn.Module):
    """A feature loss. Subclass it, annotate the loss's settings, and write `forward`.

    Settings become columns of every table. `name` defaults to the class's, in snake case.
    """

    name: ClassVar[str]
    width: ClassVar[int] = 2  # D, which a run sets.

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", to_snake(cls.__name__))
        if cls.name in BUILT_IN:
            raise InputError(f"The book has a loss named {cls.name!r}. Give yours another name.")
        settings_of(cls)  # An annotation that cannot be read fails here, and spoils no other loss.
        if not cls.__name__.startswith("_"):
            (BUILT_IN if cls.__module__ == __name__ else CUSTOM)[cls.name] = cls

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        check_names(settings, settings_of(type(self)), "setting")
        vars(self).update(checked_settings(type(self), settings))

    def build(self, classes: int, width: int) -> None:
        """Make any modules, parameters and tensors, as attributes. The run's seed draws them."""

    def start_from(self, weights: Tensor) -> None:
        """Take the run's first classifier weights (K, D), which every loss is offered alike."""

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to the number that training lowers."""
        raise InputError(f"The loss {self.name} needs a method forward(self, features, labels)")

    def scores(self, features: Tensor) -> Tensor | None:
        """(B, D) to class scores (B, K), the highest of which wins. None with no classifier."""
        return None

    def project(self, features: Tensor) -> Tensor:
        """The features as they are measured and drawn, such as at unit length."""
        return features

    def title(self) -> str:
        """What figures call a run."""
        return self.name

    def centers(self) -> Tensor | None:
        """The learned class centres (K, D), if there are any."""
        return None

    def pulls_to_centers(self) -> bool:
        """Whether the centres act on the features, and so belong in their picture."""
        return True

    def resolution(self) -> float:
        """The squared distance below which two features count as one point."""
        return 1e-3

    def ran_away(self, features: np.ndarray) -> bool:
        """Whether features that are still finite have outgrown the loss's arithmetic."""
        return False

    def peak_rate(self, network: str) -> float | None:
        """The short schedule's learning rate, where the network's own does not suit."""
        return None


class Softmax(Objective):
    """L_S alone."""

    def build(self, classes: int, width: int) -> None:
        self.softmax = losses.SoftmaxLoss(classes, width)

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
        self.center = losses.CenterLoss(classes, width, self.alpha)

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
        self.center = losses.CenterLoss(classes, width, self.alpha)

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
        return losses.triplet_loss(features, labels, self.margin, self.mining, self.normalize)

    def project(self, features: Tensor) -> Tensor:
        return F.normalize(features, dim=-1) if self.normalize else features

    def title(self) -> str:
        if self.width == 2:
            return f"{self.name}, {'circle' if self.normalize else 'plane'}"
        return self.name if self.normalize else f"{self.name}, not normalised"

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
    margin: Annotated[Weight, Field(lt=2)] = 0.1
    _loss: ClassVar[type[losses.MarginLoss]]

    def build(self, classes: int, width: int) -> None:
        self.head = self._loss(classes, width, self.scale, self.margin)

    def start_from(self, weights: Tensor) -> None:
        self.head.classifier.weight.data.copy_(weights)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.head(features, labels)

    def scores(self, features: Tensor) -> Tensor:
        return self.head.scores(features)

    def project(self, features: Tensor) -> Tensor:
        return F.normalize(features, dim=-1)


class CosFace(_Margin):
    """The margin comes off the true class's cosine."""

    name = "cosface"
    _loss = losses.CosFaceLoss


class ArcFace(_Margin):
    """The margin, in radians, is added to the true class's angle."""

    name = "arcface"
    margin: Annotated[Weight, Field(lt=2, description="radians")] = 0.1
    _loss = losses.ArcFaceLoss
