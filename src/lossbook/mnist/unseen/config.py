"""The settings of one run on Omniglot."""

from typing import Any, Literal

from lossbook.core import fields
from lossbook.mnist.loss_config import LossConfig
from lossbook.mnist.objective import Objective

Distance = Literal["euclidean", "cosine"]

# Each loss's best trial in the study `unseen_tuning`, which scores the tuning alphabets alone.
TUNED: dict[str, dict[str, Any]] = {
    "softmax": {"lr": 0.007, "distance": "cosine"},
    "center": {"lr": 0.007, "distance": "cosine", "lam": 0.01},
    "triplet": {"lr": 0.007, "distance": "euclidean", "margin": 0.2},
    "cosface": {"lr": 0.007, "distance": "euclidean", "scale": 16.0, "margin": 0.3},
    "arcface": {"lr": 0.007, "distance": "euclidean", "scale": 16.0, "margin": 0.1},
}
UNTUNED = {"lr": 0.007, "distance": "cosine"}  # For any other loss.


class Config(LossConfig):
    """One run. `lr`, `distance` and the loss's own settings default to those tuned for the loss.

    With `holdout`, only the tuning alphabets are scored, and the authors' 20 runs are left alone.
    """

    steps: fields.Count = 400
    width: fields.Width = 64
    lr: fields.Maybe[fields.Positive] = None
    distance: fields.Maybe[Distance] = None
    holdout: bool = False
    seed: fields.Seed = 0
    device: fields.Device = "auto"

    def _tuned(self) -> dict[str, Any]:
        return TUNED.get(self.loss, UNTUNED)

    def objective(self) -> Objective:
        """A new, unbuilt instance of the loss. Its own defaults suit ten digits in the plane."""
        objective = super().objective()
        left_out = type(objective).model_fields.keys() - objective.model_fields_set
        tuned = {name: value for name, value in self._tuned().items() if name in left_out}
        return objective.model_copy(update=tuned)

    def rate(self) -> float:
        """`lr`, with its default filled in."""
        return self.lr or self._tuned()["lr"]

    def metric(self) -> Distance:
        """`distance`, with its default filled in."""
        return self.distance or self._tuned()["distance"]

    def effective(self) -> dict[str, Any]:
        return super().effective() | {"lr": self.rate(), "distance": self.metric()}
