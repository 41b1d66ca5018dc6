"""The settings of one run of feature learning."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from lossbook.core import fields
from lossbook.mnist.loss_config import LossConfig
from lossbook.mnist.named import NAMED

# The short recipe's epochs and peak rate, chosen on 10,000 held-out training images.
SHORT_RECIPE = {"small": (3.0, 0.02), "lenets++": (1.0, 0.004)}
FEWEST_SEEN = 40_000  # On a small data set, the recipe adds epochs until it has seen this many.
AUTHORS_STEPS, AUTHORS_LR = 10_000, 0.01
MNIST_SIZE = 60_000


def _dataset(value: Any) -> str | Path:
    if isinstance(value, str) and value in NAMED:
        return value
    if value == "" or not fields.path(value).exists():
        raise ValueError(f"No such data set. Give {', '.join(NAMED)}, or a path that exists")
    return fields.path(value)


class Config(LossConfig):
    """One run. `images`, `epochs` and `lr` left as None take all, and the schedule's own values.

    With `holdout`, the last sixth of the training images stands in for the test set, for tuning.
    With `replay`, the run also keeps moments of its training, which changes none of its numbers.
    """

    dataset: Annotated[str | Path, PlainValidator(_dataset)] = "mnist"
    network: Literal["small", "lenets++"] = "small"
    width: fields.Width = 2
    schedule: Literal["short", "authors"] = "short"
    epochs: fields.Maybe[fields.Positive] = None
    lr: fields.Maybe[fields.Positive] = None
    batch_size: fields.BatchSize = 128
    images: fields.Maybe[fields.Images] = None
    label_noise: fields.Share = 0.0
    holdout: bool = False
    seed: fields.Seed = 0
    device: fields.Device = "auto"
    replay: bool = Field(default=False, exclude=True)  # No table or record has it as a setting.

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if self.epochs and self.steps(MNIST_SIZE) > fields.MOST_STEPS:
            raise ValueError(f"epochs = {self.epochs:g}: The limit is {fields.MOST_STEPS:,} steps")
        return self

    def train_size(self, available: int) -> int:
        """How many images the run trains on, of a training set that has `available`."""
        usable = available - available // 6 if self.holdout else available
        return min(self.images or usable, usable)

    def passes(self, available: int) -> float:
        """`epochs`, with the schedule's default filled in."""
        if self.epochs:
            return self.epochs
        if self.schedule == "authors":
            return AUTHORS_STEPS * self.batch_size / self.train_size(available)
        return max(SHORT_RECIPE[self.network][0], float(math.ceil(FEWEST_SEEN / available)))

    def steps(self, available: int) -> int:
        seen = self.passes(available) * self.train_size(available)
        return max(1, round(seen / self.batch_size))

    def rate(self) -> float:
        """`lr`, with the schedule's default filled in."""
        if self.schedule == "authors":
            return self.lr or AUTHORS_LR
        return self.lr or self.objective().peak_rate(self.network) or SHORT_RECIPE[self.network][1]

    def effective(self, available: int | None = None) -> dict[str, Any]:
        """The settings that shape this run, with defaults filled in."""
        from lossbook.mnist import data

        available = available or len(data.load(self.dataset).train.labels)
        return super().effective() | {
            "epochs": self.passes(available),
            "lr": self.rate(),
            "images": min(self.images or available, available),
        }
