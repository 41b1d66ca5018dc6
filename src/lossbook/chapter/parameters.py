"""What each chapter's parameters may be. Their defaults are in the chapter's parameters cell."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import ValidationError, model_validator

from lossbook.config import Config, MnistConfig, OsdaConfig
from lossbook.core import fields
from lossbook.core.errors import InputError, check_names
from lossbook.core.fields import Some
from lossbook.osda.office31 import class_lists


class Parameters(Config):
    out_dir: fields.Folder


class Training(Parameters):
    seeds: Some[fields.Seed]
    device: fields.Device
    demos: bool


class Mnist(Training):
    network: fields.Network
    epochs: fields.OptionalPositive
    lr: fields.OptionalPositive
    batch_size: fields.BatchSize
    images: fields.Images

    def configs(self, **changes: Any) -> list[MnistConfig]:
        """A config for each seed."""
        shared = self.model_dump(include=set(MnistConfig.model_fields)) | changes
        return [MnistConfig(**shared, seed=seed) for seed in self.seeds]


class Softmax(Mnist):
    schedule: fields.Schedule


class CenterLoss(Softmax):
    lam: fields.Weight
    alpha: fields.Rate
    label_noise: fields.Share


class CenterLambda(Softmax):
    lams: Some[fields.Weight]
    alpha: fields.Rate


class Triplet(Mnist):
    margin: fields.Positive
    mining: fields.Mining
    normalize: bool


class BoundaryLosses(Parameters):
    t: fields.Boundary


class Office(Training):
    tasks: Some[fields.Task]
    backbone: fields.Backbone
    split: fields.Split
    known: fields.Classes
    unknown: fields.Classes

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        class_lists(self.split, self.known, self.unknown)
        return self

    def configs(self, **changes: Any) -> list[OsdaConfig]:
        """A config for each task and seed."""
        shared = self.model_dump(include=set(OsdaConfig.model_fields)) | changes
        return [OsdaConfig(**shared, task=t, seed=s) for t in self.tasks for s in self.seeds]


class Osda(Office):
    losses: Some[Literal["source_only", "bce", "symmetric_kl"]]
    t: fields.Boundary
    lambda1: fields.Weight
    steps: fields.Count


class OsdaSensitivity(Office):
    ts: Some[fields.Boundary]
    lambda1s: Some[fields.Weight]
    steps: fields.Count


class OwnLoss(Mnist):
    steps: fields.Count


class YourImages(Training):
    source: fields.Folder
    target: fields.Folder
    backbone: fields.Maybe[fields.Embedder]
    weights: fields.Folder
    loss: Literal["recipe", "bce", "symmetric_kl"]
    steps: fields.Count

    @model_validator(mode="after")
    def _check_folders(self) -> Self:
        if (self.source is None) != (self.target is None):
            raise ValueError("source and target go together: give both folders, or neither")
        for name, folder in [("source", self.source), ("target", self.target)]:
            if folder is not None and not folder.is_dir():
                raise ValueError(f"{name} must be a folder, and {folder.absolute()} is not one")
            if folder and self.out_dir and self.out_dir.resolve().is_relative_to(folder.resolve()):
                raise ValueError(
                    f"out_dir must be outside {name}, or figures would count as images"
                )
        if self.weights is not None and not self.weights.is_file():
            raise ValueError(f"weights must be a file, and {self.weights.absolute()} is not one")
        return self


CHAPTERS: dict[str, type[Parameters]] = {
    "softmax": Softmax,
    "center_loss": CenterLoss,
    "center_lambda": CenterLambda,
    "triplet": Triplet,
    "boundary_losses": BoundaryLosses,
    "osda": Osda,
    "osda_sensitivity": OsdaSensitivity,
    "beyond": Office,
    "own_loss": OwnLoss,
    "your_images": YourImages,
}


def validate(chapter: str, values: Mapping[str, Any]) -> Parameters:
    """A chapter's parameters, or an error that names each bad one and says what is allowed."""
    check_names(values, CHAPTERS[chapter].model_fields, "parameter")
    try:
        return CHAPTERS[chapter].model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            where = f"{problem['loc'][0]} = {problem['input']!r}: " if problem["loc"] else ""
            problems.append(where + problem["msg"].removeprefix("Value error, "))
        raise InputError("\n".join(problems)) from None
