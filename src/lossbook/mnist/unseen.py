"""Classes that training never saw: the same trainer, with other data, batches and defaults.

The data is Omniglot, unless you give other. Shapes: K characters, each with N drawings.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Annotated, Any, get_args

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook.core import cache, fields, files
from lossbook.core.cache import Arrays
from lossbook.images.datasets import NAMED
from lossbook.images.pixels import Preparation
from lossbook.mnist import batches, data, measures, recorded
from lossbook.mnist.config import FeatureConfig, NetworkName, dataset_check
from lossbook.mnist.data import Dataset, Images
from lossbook.mnist.measures import WAYS, Distance, Task
from lossbook.mnist.recorded import RUNS_AT_ONCE as RUNS_AT_ONCE
from lossbook.mnist.train import TrainedRun, start
from lossbook.mnist.train import train_all as train_all
from lossbook.runs import Fingerprint

FILE = "omniglot/omniglot.npz"
DRAWN_SIZE = 105
TASKS_AN_ALPHABET = 200
REACH = 2.2  # From the middle of a frame to its edge, in standard deviations of the ink.

# Each loss's best trial in the study `unseen_tuning`, which scores the tuning alphabets alone.
TUNED: dict[str, dict[str, Any]] = {
    "softmax": {"lr": 0.007, "distance": "cosine"},
    "center": {"lr": 0.007, "distance": "cosine", "lam": 0.01},
    "triplet": {"lr": 0.007, "distance": "euclidean", "margin": 0.2},
    "cosface": {"lr": 0.007, "distance": "euclidean", "scale": 16.0, "margin": 0.3},
    "arcface": {"lr": 0.007, "distance": "euclidean", "scale": 16.0, "margin": 0.1},
}
UNTUNED = {"lr": 0.007, "distance": "cosine"}  # For any other loss.


class Config(FeatureConfig):
    """One run. `lr`, `distance` and the loss's own settings default to those tuned on Omniglot.

    With `holdout`, the test set is left alone. Omniglot's tuning alphabets take its place, or else
    a third of the training classes.
    """

    dataset: Annotated[Any, dataset_check("omniglot", *NAMED)] = "omniglot"
    network: NetworkName = "conv4"
    size: fields.Side = 32
    width: fields.Width = 64
    steps: fields.Count = 400

    def _tuned(self) -> dict[str, Any]:
        return TUNED.get(self.loss, UNTUNED)

    def loss_values(self) -> dict[str, Any]:
        """A loss's own defaults suit ten digits in the plane, so the tuned ones replace them."""
        values = super().loss_values()
        left_out = values.keys() - (self.model_extra or {}).keys()
        return values | {name: value for name, value in self._tuned().items() if name in left_out}

    def load(self) -> Dataset:
        if self.dataset == "omniglot":
            return omniglot(self.size, self.holdout)
        return data.load(self.source(), self.size, self.holdout, new_classes=True)

    def length(self, dataset: Dataset) -> int:
        return self.steps

    def rate(self, dataset: Dataset) -> float:
        return self.lr or self._tuned()["lr"]

    def metric(self) -> Distance:
        return self.distance or self._tuned()["distance"]

    def batches(self, dataset: Dataset, generator: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
        """Omniglot's drawings are distorted, unless `augment` says otherwise."""
        images, labels = dataset.train
        augment = self.augment or ("distort" if self.dataset == "omniglot" else None)
        for rows in batches.balanced(labels, generator):
            yield batches.augmented(images[rows], augment, generator), labels[rows]


def drawings(part: str) -> np.ndarray:
    """`train`, `tuning` or `runs` as it was drawn, with ink as 1: (K, N, 105, 105).

    In `runs`, each 20 characters are a run, and each has its example and then its test image.
    """
    with np.load(files.checked_data(FILE)) as stored:
        ink = np.unpackbits(stored[part], axis=-1, count=DRAWN_SIZE)
    return ink.reshape(-1, *ink.shape[-3:])


def alphabets(part: str) -> np.ndarray:
    """The alphabet of each character of `train` or `tuning`."""
    with np.load(files.checked_data(FILE)) as stored:
        return np.array([name.split("/")[0] for name in stored[f"{part}_names"]])


def framed(ink: Tensor, size: int = 32) -> Tensor:
    """Centre each drawing on its ink and scale it to its spread: (N, 105, 105) to (N, 1, S, S).

    A narrow drawing is stretched only part of the way to a square. Pixels run from 0 to 255.
    """
    places = torch.linspace(-1, 1, DRAWN_SIZE)
    along_x_and_y = torch.stack([ink.sum(dim=1), ink.sum(dim=2)], dim=1)
    shares = along_x_and_y / along_x_and_y.sum(dim=2, keepdim=True)
    middle = shares @ places
    variance = shares @ places**2 - middle**2
    spread = ((variance + variance.mean(dim=1, keepdim=True)) / 2).sqrt()

    maps = torch.cat([torch.diag_embed(REACH * spread), middle[:, :, None]], dim=2)
    grid = F.affine_grid(maps, [len(ink), 1, 3 * size, 3 * size], align_corners=False)
    return 255 * F.avg_pool2d(F.grid_sample(ink[:, None], grid, align_corners=False), 3)


def turned(characters: Tensor) -> Tensor:
    """Each quarter turn and its mirror image is a class of its own: (K, ...) to (8K, ...)."""
    sides = [characters, characters.flip(-1)]
    return torch.cat([side.rot90(turns, dims=(-2, -1)) for side in sides for turns in range(4)])


def tuning_tasks(alphabet_of: np.ndarray) -> list[Task]:
    """Tasks like the authors': 20 characters of one alphabet, or all if it has fewer."""
    random = np.random.RandomState(0)  # Unlike numpy's newer generators, its stream never changes.
    tasks = []
    for alphabet in np.unique(alphabet_of):
        for _ in range(TASKS_AN_ALPHABET):
            characters = random.permutation(np.flatnonzero(alphabet_of == alphabet))[:WAYS]
            example, test = random.permutation(20)[:2]
            tasks.append(Task(20 * characters + example, 20 * characters + test))
    return tasks


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Omniglot(Dataset):
    """The test set is the authors' 20 one-shot runs. The tuning alphabets are scored too."""

    tuning: Images
    tuning_tasks: list[Task]

    def verification(
        self, features: np.ndarray, embed: Callable[[Tensor], np.ndarray], distance: Distance
    ) -> dict[str, Any]:
        x = features if self.test is self.tuning else embed(self.tuning.images)
        error = measures.one_shot_error(measures.distances(x, self.tuning_tasks, distance))
        found: dict[str, Any] = dict.fromkeys(measures.OF_NEW_CLASSES, math.nan)
        if self.test is not self.tuning:
            found = super().verification(features, embed, distance)
        found |= measures.spread(x, self.tuning.labels.numpy())
        found |= {"tuning_error": error, "tuning_features": x}
        return found | {"score": 100 - error, "chance": 100 / WAYS}


@lru_cache(maxsize=2)
def omniglot(size: int = 32, holdout: bool = False, every: int = 1) -> Omniglot:
    """The data as the network sees it. A miniature keeps only one character in `every`."""

    def characters(part: str) -> Tensor:
        ink = torch.from_numpy(drawings(part)[::every])
        return torch.stack([framed(one.float(), size) for one in ink])

    def labelled(classes: Tensor, first: int) -> Images:
        labels = torch.arange(first, first + len(classes))
        return Images(classes.flatten(0, 1), labels.repeat_interleave(classes.shape[1]))

    train = labelled(turned(characters("train")), first=0)
    known = int(train.labels[-1]) + 1
    tuning = labelled(characters("tuning"), first=known)
    test = tuning if holdout else labelled(characters("runs"), first=known)
    examples = np.arange(0, len(test.labels), 2)
    return Omniglot(
        train,
        test,
        classes=[str(label) for label in range(int(test.labels[-1]) + 1)],
        known=known,
        available=len(train.labels),
        prepare=Preparation(np.zeros(1), np.full(1, 255.0), size, "bytes", to_bytes=False),
        digest=cache.key(files.data_hash(FILE), every),
        tasks=[Task(run, run + 1) for run in np.split(examples, range(WAYS, len(examples), WAYS))],
        tuning=tuning,
        tuning_tasks=tuning_tasks(alphabets("tuning")[::every]),
    )


def fingerprint(config: Config) -> Fingerprint:
    """A whole run of four steps on a small part of the data, in float32 on the CPU."""
    if config.dataset == "omniglot":
        few: Dataset = omniglot(config.size, config.holdout, every=10)
    else:
        few = recorded.few(config.replace(seed=0).load())
    run = recorded.miniature(config, few, few, steps=4)
    smooth, counted = recorded.traces(run)
    if run.status != "diverged":
        smooth["loss"] = float(run["loss_curve"].mean())
        # Not the last layer: under BatchNorm its bias has no gradient, and moves by rounding.
        first, last = start(run.config, few)[0].network, run.network.network
        if hasattr(first, "body"):
            smooth["body_moved"] = recorded.moved(first.body, last.body)  # type: ignore
    return Fingerprint(smooth | {"steps": config.steps, "rate": config.rate(few)}, counted)


def for_record(run: TrainedRun) -> tuple[dict[str, Any], Arrays]:
    """The tuning alphabets' error by each distance, so that one trial tries both. No arrays."""
    errors = {}
    if run.status != "diverged" and isinstance(run.data, Omniglot):
        for distance in get_args(Distance):
            tables = measures.distances(run["tuning_features"], run.data.tuning_tasks, distance)
            errors[f"tuning_error_{distance}"] = measures.one_shot_error(tables)
    return errors, {}
