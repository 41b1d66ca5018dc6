"""The settings of one run of feature learning."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator
from torch import Tensor, nn

from lossbook.core import config, fields, hardware
from lossbook.core.errors import InputError, check_names
from lossbook.images.datasets import NAMED
from lossbook.mnist import batches, data, networks, objectives, schedules
from lossbook.mnist.data import Dataset
from lossbook.mnist.measures import Distance
from lossbook.mnist.objectives import Objective

FEWEST_SEEN = 40_000  # On a small data set, the short schedule adds epochs to see so many images.
AUTHORS_STEPS, AUTHORS_LR = 10_000, 0.01
MNIST_SIZE = 60_000


def dataset_check(*names: str) -> PlainValidator:
    def check(value: Any) -> Any:
        pair = tuple(value) if isinstance(value, list | tuple) else ()
        if len(pair) == 2 and all(isinstance(each, torch.utils.data.Dataset) for each in pair):
            return pair
        if callable(value) or isinstance(value, torch.utils.data.Dataset):
            return value  # A function gives each seed its own data.
        if isinstance(value, str) and value in names:
            return value
        if not isinstance(value, str | Path | int | float):
            raise ValueError("Give a name, a path, a torch Dataset, or a pair of Datasets")
        if value == "" or not fields.path(value).exists():
            raise ValueError(
                f"No such data set. Give {', '.join(names)}, or a path that exists, "
                f"as {fields.path(value)} does not"
            )
        return fields.path(value)

    return PlainValidator(check)


def _name_or_function(what: str, built_in: Mapping[str, Any]) -> Any:
    def check(value: Any) -> Any:
        if not callable(value):
            check_names([str(value)], built_in, what)
        return next((name for name, known in built_in.items() if known is value), value)

    return Annotated[Literal[tuple(built_in)] | Callable[..., Any], BeforeValidator(check)]


if TYPE_CHECKING:
    NetworkName = Any
    AugmentName = Any
else:  # These types list the built-in names, for the Parameters page.
    NetworkName = _name_or_function("network", {k: v.make for k, v in networks.BUILT_IN.items()})
    AugmentName = _name_or_function("augment", batches.AUGMENTS)


class FeatureConfig(config.Config):
    """What the trainer asks of a config. `loss` is a name, or a subclass of `Objective`.

    With `replay`, the run also keeps snapshots of its training, which changes none of its numbers.
    With `accuracy_only`, it embeds the test set alone, and has no measure that needs more.
    """

    LOSSES: ClassVar = objectives.BUILT_IN

    loss: Any = "softmax"
    dataset: Annotated[Any, dataset_check(*NAMED)] = "mnist"
    network: NetworkName = "small"
    size: fields.Side = 28
    augment: fields.Maybe[AugmentName] = None
    width: fields.Width = 2
    lr: fields.Maybe[fields.Positive] = None
    distance: fields.Maybe[Distance] = None  # By which new classes are verified.
    holdout: bool = False
    seed: fields.Seed = 0
    device: fields.Device = "auto"
    replay: bool = Field(default=False, exclude=True)
    accuracy_only: bool = Field(default=False, exclude=True)

    @classmethod
    def named_losses(cls) -> Mapping[str, Any]:
        return objectives.BUILT_IN | objectives.CUSTOM

    @field_validator("loss")
    @classmethod
    def _check_objective(cls, loss: Any) -> Any:
        found = cls.find_loss(loss)
        if not (isinstance(found, type) and issubclass(found, Objective)):
            raise ValueError("Give a name or a subclass of Objective. Functions go to train_custom")
        if clashes := sorted(config.settings_of(found).keys() & cls.model_fields):
            raise ValueError(f"Every run has a setting {clashes[0]!r}. Rename that of the loss")
        return loss

    @field_validator("network")
    @classmethod
    def _check_network(cls, network: Any) -> Any:
        if isinstance(network, nn.Module):
            raise ValueError("Give a function make(channels, width) that returns the module")
        return network

    @property
    def loss_name(self) -> str:
        return self.find_loss(self.loss).name

    @property
    def cacheable(self) -> bool:
        """The cache knows data by its content, so that may come from a function."""
        return not any(callable(value) for name, value in self if name != "dataset")

    def objective(self) -> Objective:
        """A new, unbuilt instance of the loss."""
        objective = self.find_loss(self.loss)(**self.loss_values())
        objective.width = self.width
        return objective

    def architecture(self, dataset: Dataset) -> networks.Network:
        """The network, with its defaults. On feature vectors, the default one is a small head."""
        if dataset.prepare.size is None and self.augment:
            raise InputError("augment is for images, and this data set holds feature vectors")
        if callable(self.network):
            return networks.Network(self.network)
        return networks.BUILT_IN[self.network_name(dataset)]

    def network_name(self, dataset: Dataset) -> str:
        if dataset.prepare.size is None and self.network == self.default("network"):
            return "head"
        return self.network if isinstance(self.network, str) else config.name_of(self.network)

    def default(self, name: str) -> Any:
        return type(self).model_fields[name].default

    def metric(self) -> Distance:
        """`distance`, with its default filled in."""
        return self.distance or "cosine"

    def effective(self, dataset: Dataset | None = None) -> dict[str, Any]:
        """The settings that shape this run, with defaults filled in."""
        dataset = self._described(dataset)
        settings = super().effective() | {"lr": self.rate(dataset), "distance": self.metric()}
        if isinstance(self.network, str):
            settings["network"] = self.network_name(dataset)
        if not isinstance(self.dataset, str | Path) and not callable(self.dataset):
            settings["dataset"] = f"{data.name(self.dataset)} {dataset.digest[:8]}"
        if not isinstance(self.dataset, str):
            settings["test_set"] = dataset.test_set
        if not dataset.has_new_classes:
            del settings["distance"]
        if dataset.prepare.size is None:
            del settings["size"]
        return settings

    def _described(self, dataset: Dataset | None) -> Dataset:
        """Where each seed has its own data, seed 0's names the settings, so that all are alike."""
        if callable(self.dataset):
            return of_first_seed(type(self), self.dataset, self.size, self.holdout)
        return dataset or self.load()

    def source(self) -> Any:
        """`dataset`, or what it gives for this run's seed if it is a function."""
        if not callable(self.dataset):
            return self.dataset
        with hardware.seeded(self.seed, hardware.CPU):
            return self.replace(dataset=self.dataset(self.seed)).dataset

    def data_key(self) -> tuple[Any, ...]:
        """The same for two configs whose `load` gives the same."""
        parts = self.dataset if isinstance(self.dataset, tuple) else [self.dataset]
        names = tuple(part if isinstance(part, str | Path) else id(part) for part in parts)
        seed = self.seed if callable(self.dataset) else None
        return type(self), names, seed, self.size, self.holdout, getattr(self, "images", None)

    def optimiser(self, network: nn.Module, head: nn.Module, dataset: Dataset) -> schedules.Update:
        factor = self.architecture(dataset).head_factor
        return schedules.short(network, head, self.length(dataset), self.rate(dataset), factor)

    def load(self) -> Dataset:
        """The images that the run uses."""
        raise NotImplementedError

    def length(self, dataset: Dataset) -> int:
        """The number of steps."""
        raise NotImplementedError

    def rate(self, dataset: Dataset) -> float:
        """`lr`, with its default filled in."""
        raise NotImplementedError

    def batches(self, dataset: Dataset, generator: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
        """Endless batches of images and their labels."""
        raise NotImplementedError


@lru_cache(maxsize=4)
def of_first_seed(kind: type[FeatureConfig], function: Any, size: int, holdout: bool) -> Dataset:
    return kind(dataset=function, size=size, holdout=holdout).load()


class Config(FeatureConfig):
    """One run. `images`, `epochs` and `lr` left as None take all, and the schedule's own values.

    With `holdout`, a sixth of the training images stands in for the test set, for tuning.
    """

    schedule: Literal["short", "authors"] = "short"
    epochs: fields.Maybe[fields.Positive] = None
    batch_size: fields.BatchSize = 128
    images: fields.Maybe[fields.Images] = None
    label_noise: fields.Share = 0.0

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        seen = (self.epochs or 0) * min(self.images or MNIST_SIZE, MNIST_SIZE)
        if seen / self.batch_size > fields.MOST_STEPS:
            raise InputError(f"epochs = {self.epochs:g}: The limit is {fields.MOST_STEPS:,} steps")
        return self

    def load(self) -> Dataset:
        return data.load(self.source(), self.size, self.holdout).first(self.images)

    def passes(self, dataset: Dataset) -> float:
        """`epochs`, with the schedule's default filled in."""
        if self.epochs:
            return self.epochs
        if self.schedule == "authors":
            return AUTHORS_STEPS * self.batch_size / len(dataset.train.labels)
        fewest = float(math.ceil(FEWEST_SEEN / dataset.available))
        return max(self.architecture(dataset).epochs, fewest)

    def length(self, dataset: Dataset) -> int:
        return max(1, round(self.passes(dataset) * len(dataset.train.labels) / self.batch_size))

    def rate(self, dataset: Dataset) -> float:
        if self.schedule == "authors":
            return self.lr or AUTHORS_LR
        of_the_loss = self.objective().peak_rate(self.network_name(dataset))
        return self.lr or of_the_loss or self.architecture(dataset).lr

    def optimiser(self, network: nn.Module, head: nn.Module, dataset: Dataset) -> schedules.Update:
        if self.schedule == "authors":
            return schedules.authors(network, head, self.length(dataset), self.rate(dataset))
        return super().optimiser(network, head, dataset)

    def batches(self, dataset: Dataset, generator: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
        images, labels = dataset.train
        labels = batches.mislabel(labels, dataset.known, self.label_noise, generator)
        for rows in batches.shuffled(len(labels), self.batch_size, generator):
            yield batches.augmented(images[rows], self.augment, generator), labels[rows]

    def effective(self, dataset: Dataset | None = None) -> dict[str, Any]:
        dataset = self._described(dataset)
        return super().effective(dataset) | {
            "epochs": self.passes(dataset),
            "images": min(self.images or dataset.available, dataset.available),
        }
