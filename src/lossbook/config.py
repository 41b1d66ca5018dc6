"""What one run is: frozen, validated settings. Imports no torch, so that checks are instant."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from lossbook.core import fields
from lossbook.core.errors import InputError
from lossbook.osda.office31 import class_lists


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some settings changed."""
        return self.model_validate(self.model_dump() | changes)


# The short recipe's epochs and peak rate, chosen on 10,000 held-out training images.
SHORT_RECIPE = {"small": (3.0, 0.02), "lenets++": (1.0, 0.004)}
# With no BatchNorm and no unit length, triplet loss lets features grow without bound at that rate.
LENETS_PLANE_LR = 0.001
AUTHORS_STEPS, AUTHORS_LR = 10_000, 0.01

LOSS_SETTINGS = {
    "softmax": [],
    "center": ["lam", "alpha"],
    "center_only": ["alpha"],
    "triplet": ["margin", "mining", "normalize"],
    "custom": [],
}


class MnistConfig(Config):
    """One MNIST run. `epochs` and `lr` left as None take the schedule's own values.

    With `holdout`, the last 10,000 training images stand in for the test set, for tuning.
    """

    loss: Literal["softmax", "center", "center_only", "triplet", "custom"] = "softmax"
    network: fields.Network = "small"
    schedule: fields.Schedule = "short"
    epochs: fields.OptionalPositive = None
    lr: fields.OptionalPositive = None
    batch_size: fields.BatchSize = 128
    images: fields.Images = 60_000
    lam: fields.Weight = 0.1
    alpha: fields.Rate = 0.5
    label_noise: fields.Share = 0.0
    margin: fields.Positive = 0.2
    mining: fields.Mining = "semi-hard"
    normalize: bool = True
    holdout: bool = False
    seed: fields.Seed = 0
    device: fields.Device = "auto"

    @property
    def train_size(self) -> int:
        return min(self.images, 50_000) if self.holdout else self.images

    @property
    def passes(self) -> float:
        """`epochs`, with the schedule's default filled in."""
        if self.schedule == "authors":
            return self.epochs or AUTHORS_STEPS * self.batch_size / self.train_size
        return self.epochs or SHORT_RECIPE[self.network][0]

    @property
    def steps(self) -> int:
        return max(1, round(self.passes * self.train_size / self.batch_size))

    @property
    def rate(self) -> float:
        """`lr`, with the schedule's default filled in."""
        if self.schedule == "authors":
            return self.lr or AUTHORS_LR
        if (self.network, self.loss, self.normalize) == ("lenets++", "triplet", False):
            return self.lr or LENETS_PLANE_LR
        return self.lr or SHORT_RECIPE[self.network][1]

    def effective(self) -> dict[str, Any]:
        """The settings that shape this run, with defaults filled in."""
        unused = {"device"}.union(*LOSS_SETTINGS.values()) - set(LOSS_SETTINGS[self.loss])
        return self.model_dump(exclude=unused) | {"epochs": self.passes, "lr": self.rate}


OSDA_UNUSED = {"source_only": {"t", "lambda1", "variant"}, "recipe": {"t", "lambda1", "steps"}}


class OsdaConfig(Config):
    """One open-set adaptation run on Office-31. `known` and `unknown` replace `split`.

    `unknown_share` thins the target at random until that share of its images is unknown.
    `variant` picks a row of the recipe's ablation.
    """

    task: fields.Task = "A-W"
    loss: Literal["source_only", "bce", "symmetric_kl", "recipe", "custom"] = "bce"
    backbone: fields.Backbone = "vgg16"
    split: fields.Split = "caltech"
    known: fields.Classes = None
    unknown: fields.Classes = None
    unknown_share: Annotated[float, Field(ge=0, lt=1)] | None = None
    t: fields.Boundary = 0.5
    lambda1: fields.Weight = 1.0
    steps: fields.Count = 1000
    variant: fields.Variant = "full"
    seed: fields.Seed = 0
    device: fields.Device = "auto"

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if not self.classes[1] and self.unknown_share:
            raise ValueError("unknown_share above 0 needs at least one unknown class")
        return self

    @property
    def classes(self) -> tuple[list[str], list[str]]:
        """The known and the unknown class names."""
        return class_lists(self.split, self.known, self.unknown)

    def effective(self) -> dict[str, Any]:
        """The settings that shape this run."""
        unused = {"device"} | OSDA_UNUSED.get(self.loss, {"variant"})
        settings = self.model_dump(mode="json", exclude=unused, exclude_none=True)
        return settings | ({} if self.known is None else {"split": "custom"})


def refuse_custom(configs: Iterable[MnistConfig | OsdaConfig]) -> None:
    if any(config.loss == "custom" for config in configs):
        raise InputError("loss='custom' needs its function: call train_custom")
