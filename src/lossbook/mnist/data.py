"""Any data set as tensors, checked, with a test set and with names for its classes."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lossbook.core import cache, files
from lossbook.core.errors import InputError
from lossbook.mnist import pixels, stored
from lossbook.mnist.config import Config
from lossbook.mnist.named import NAMED, Raw

HELD_OUT = 0.2  # The share of each class that is kept for testing, where there is no test set.


class Images(NamedTuple):
    images: Tensor  # (N, C, 28, 28), bytes
    labels: Tensor  # (N,)

    def rows(self, index: slice | np.ndarray) -> "Images":
        return Images(self.images[index], self.labels[index])


class Dataset(NamedTuple):
    train: Images
    test: Images
    classes: list[str]
    digest: str  # A hash of all the above.


def load(dataset: str | Path) -> Dataset:
    """By name or by path. Files are read again whenever their content has changed."""
    try:
        paths = stored.files_of(dataset) if isinstance(dataset, Path) else []
        return _load(dataset, cache.key([(str(path), files.sha256(path)) for path in paths]))
    except (InputError, OSError) as error:
        raise InputError(f"Cannot use the data set {dataset}. {error}") from None


@lru_cache(maxsize=2)
def _load(dataset: str | Path, content: str) -> Dataset:
    raw = stored.read(dataset) if isinstance(dataset, Path) else NAMED[dataset]()
    train, test, classes = _checked(raw)
    if test is None:
        train, test = _hold_out(train, classes)
    if isinstance(dataset, Path):  # A user's data may be sorted by class.
        train, test = _mixed(train), _mixed(test)
    digest = hashlib.sha256(cache.key(classes).encode())
    for tensor in (*train, *test):
        digest.update(str(tensor.shape).encode())
        digest.update(tensor.contiguous().numpy().data)
    return Dataset(train, test, classes, digest.hexdigest())


def _checked(raw: Raw) -> tuple[Images, Images | None, list[str]]:
    images, labels = _checked_part(*raw.train, "training")
    values = np.unique(labels)
    if len(values) < 2:
        raise InputError(f"It has only the class {str(values[0])!r}, and needs at least two")
    channels = 1 if pixels.is_grey(images) else 3

    def indexed(images: Tensor, labels: np.ndarray) -> Images:
        if strangers := sorted(set(labels.tolist()) - set(values.tolist())):
            raise InputError(f"The test class {str(strangers[0])!r} has no training images")
        index = torch.from_numpy(np.searchsorted(values, labels))
        return Images(pixels.with_channels(images, channels), index)

    test = indexed(*_checked_part(*raw.test, "test")) if raw.test else None
    return indexed(images, labels), test, _names(values, raw.names)


def _checked_part(images: np.ndarray, labels: np.ndarray, part: str) -> tuple[Tensor, np.ndarray]:
    pictures = pixels.from_array(images, f"The array of {part} images")
    if labels.shape not in [(len(pictures),), (len(pictures), 1)]:
        raise InputError(
            f"Its {len(pictures)} {part} images need one label each, "
            f"and the labels have the shape {labels.shape}"
        )
    labels = labels.ravel()
    if labels.dtype.kind in "SU":
        return pictures, labels.astype(str)
    if not np.isfinite(labels).all() or (labels != labels.round()).any():
        raise InputError(f"The {part} labels must be whole numbers or text")
    return pictures, labels.astype(np.int64)


def _names(values: np.ndarray, names: list[str] | None) -> list[str]:
    if names is None or values.dtype.kind == "U":
        return [str(value) for value in values]
    if values.min() < 0 or values.max() >= len(names):
        raise InputError(f"It names {len(names)} classes, so labels must be 0 to {len(names) - 1}")
    return [names[value] for value in values]


def _hold_out(whole: Images, classes: list[str]) -> tuple[Images, Images]:
    """A fixed random part of each class. Copies of one picture stay on one side."""
    random = np.random.default_rng(0)
    numbers: dict[bytes, int] = {}
    images = whole.images.numpy()
    pictures = np.array([numbers.setdefault(image.tobytes(), len(numbers)) for image in images])
    is_test = np.zeros(len(pictures), bool)
    for label, name in enumerate(classes):
        own = whole.labels.numpy() == label
        distinct = random.permutation(np.unique(pictures[own]))
        if len(distinct) < 2:
            raise InputError(
                f"The class {name!r} is too small to split: it needs two different images, "
                "one to train on and one to test"
            )
        is_test |= own & np.isin(pictures, distinct[: max(1, round(HELD_OUT * len(distinct)))])
    return whole.rows(~is_test), whole.rows(is_test)


def _mixed(part: Images) -> Images:
    """In a fixed random order that spreads each class evenly, so the first rows are fair."""
    part = part.rows(np.random.default_rng(0).permutation(len(part.labels)))
    labels = part.labels.numpy()
    place = np.zeros(len(labels))
    for label in np.unique(labels):
        own = labels == label
        place[own] = np.linspace(0, 1, own.sum(), endpoint=False)
    return part.rows(place.argsort(kind="stable"))


def train_and_test(config: Config, dataset: Dataset) -> tuple[Images, Images]:
    """The images that a run uses."""
    available = len(dataset.train.labels)
    train = dataset.train.rows(slice(config.train_size(available)))
    test = dataset.test
    if config.holdout:
        test = dataset.train.rows(slice(available - available // 6, None))
    absent = sorted(set(range(len(dataset.classes))) - set(train.labels.tolist()))
    if absent or not len(test.labels):
        lacking = f"training image of {dataset.classes[absent[0]]!r}" if absent else "test image"
        raise InputError(f"With these `images` and `holdout`, {config.dataset} has no {lacking}")
    return train, test.rows(slice(config.images))


def mislabel(labels: Tensor, classes: int, share: float, generator: torch.Generator) -> Tensor:
    """Give `share` of the images one of the wrong labels, at random."""
    wrong = (labels + torch.randint(1, classes, labels.shape, generator=generator)) % classes
    chosen = torch.randperm(len(labels), generator=generator) < round(share * len(labels))
    return torch.where(chosen, wrong, labels)
