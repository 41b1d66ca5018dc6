"""A data set as a run sees it: split, prepared, and with numbers for its classes."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor, from_numpy

from lossbook.core import cache, files
from lossbook.core.config import name_of
from lossbook.core.errors import InputError
from lossbook.images import datasets
from lossbook.images.datasets import Part
from lossbook.images.domains import UNKNOWN
from lossbook.images.pixels import Preparation
from lossbook.losses import IGNORE
from lossbook.mnist import measures
from lossbook.mnist.measures import Distance, Task

TEST_SHARE, HOLDOUT_SHARE = 1 / 5, 1 / 6  # Of each class's images.
NEW_SHARE = 1 / 3  # Of the classes, where some must be new to the test.
MNIST_TEST_SET = "49dc7b783f45"  # So that runs on it can be paired with those on "mnist".


class Images(NamedTuple):
    images: Tensor  # (N, C, S, S) from 0 to 255, or vectors (N, D) on that scale.
    labels: Tensor  # (N,)

    def rows(self, index: slice | np.ndarray) -> "Images":
        return Images(self.images[index], self.labels[index])


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Labels index `classes`. The first `known` are the training set's, and any others are new."""

    train: Images
    test: Images
    classes: list[str]
    known: int
    available: int  # The number of training images, before `holdout` or `images` took any away.
    prepare: Preparation
    digest: str  # A hash of all the above.
    test_set: str = ""  # A hash of the test images as they are stored, in any order.
    description: str = ""  # For the user: what was taken as what, and what was left out.
    tasks: list[Task] | None = None  # A published test, whose pairs are the only ones to verify.

    @property
    def has_new_classes(self) -> bool:
        return len(self.classes) > self.known

    def first(self, count: int | None) -> Self:
        """At most so many training images, and test images."""
        train, test = self.train.rows(slice(count)), self.test.rows(slice(count))
        if absent := set(range(self.known)) - set(train.labels.tolist()):
            name = self.classes[min(absent)]
            raise InputError(f"With images = {count}, no training image is of the class {name!r}")
        description = self.description
        if len(train.labels) + len(test.labels) < len(self.train.labels) + len(self.test.labels):
            description += f" With images = {count}, runs use no more than that of each set."
        return dataclasses.replace(self, train=train, test=test, description=description)

    def verification(
        self, features: np.ndarray, embed: Callable[[Tensor], np.ndarray], distance: Distance
    ) -> dict[str, Any]:
        """The measures of test features whose classes are new, beside those of the raw inputs."""
        labels = self.test.labels.numpy()  # Those with no class were left out.
        tasks = self.tasks or measures.random_tasks(labels)

        def verified(x: np.ndarray, distance: Distance, origin: Any = 0) -> dict[str, Any]:
            if not self.tasks:
                return measures.verification(*measures.all_pairs(x, labels, distance, origin))
            tables = measures.distances(x - origin, tasks, distance)
            return measures.verification(*measures.task_pairs(tables))

        tables = measures.distances(features, tasks, distance)
        error = measures.one_shot_error(tables)
        origin = self.train.images.flatten(1).numpy().mean(axis=0, dtype=float)
        raw = verified(self.test.images.flatten(1).numpy(), "cosine", origin)
        return {
            "one_shot_error": error,
            **verified(features, distance),
            "raw_pair_auroc": raw["pair_auroc"],
            "raw_roc": raw["roc"],
            **measures.spread(features, labels),
            "task_rows": tasks,
            "task_distances": tables,
            "score": 100 - error,
            "chance": 100 / len(tables[0]),
        }


def load(dataset: Any, size: int = 28, holdout: bool = False, new_classes: bool = False) -> Dataset:
    """By name or path, or from torch data sets. It is read again whenever it may have changed.

    With `holdout`, the test set is left alone, and validation images take its place.
    With `new_classes`, the test's classes must be ones that training never sees.
    """
    try:
        if not isinstance(dataset, str | Path):
            return _load(dataset, size, holdout, new_classes)
        paths = datasets.files_of(dataset) if isinstance(dataset, Path) else []
        content = cache.key([(str(path), files.sha256(path)) for path in paths])
        return _remembered(content, dataset, size, holdout, new_classes)
    except (InputError, OSError) as error:
        raise InputError(f"Cannot use the data set {name(dataset)}. {error}") from None


def name(dataset: Any) -> str:
    if isinstance(dataset, tuple):
        return " and ".join(map(name_of, dataset))
    return str(dataset) if isinstance(dataset, str | Path) else name_of(dataset)


@lru_cache(maxsize=3)
def _remembered(content: str, *arguments: Any) -> Dataset:
    return _load(*arguments)


def _load(dataset: Any, size: int, holdout: bool, new_classes: bool) -> Dataset:
    stored = datasets.read(dataset, size)
    parts = {split: _named(part, stored.names) for split, part in stored.parts.items()}
    order = _class_order(stored)
    is_named = isinstance(dataset, str)
    train, test, notes = _split(parts, holdout, new_classes, is_named)

    known, new = _classes(train), _classes(test) - _classes(train)
    classes = sorted(known, key=order.__getitem__) + sorted(new, key=order.__getitem__)
    if not is_named or new:  # A user's data may be sorted by class.
        train, test = _mixed(train), _mixed(test, in_pairs=bool(new))
        notes += _copies(train, test)
    prepare = Preparation.of(train.values, size)
    prepare.check_alike(test.values)
    number = {name: label for label, name in enumerate(classes)} | {UNKNOWN: IGNORE}

    def prepared(part: Part, split: str) -> Images:
        labels = from_numpy(np.array([number[name] for name in part.labels.tolist()]))
        return Images(prepare(part.values, f"The {split} set"), labels)

    sets = prepared(train, "training"), prepared(test, "test")
    digest = hashlib.sha256(cache.key(classes).encode())
    for tensor in (*sets[0], *sets[1]):
        digest.update(str(tensor.shape).encode())
        digest.update(tensor.contiguous().numpy().data)
    available = len(parts["train"].labels if is_named and not new else train.labels)
    description = " ".join([_description(train, test, classes, len(known)), *notes, *stored.notes])
    test_set = "" if is_named else _hash(test)
    return Dataset(
        *sets, classes, len(known), available, prepare, digest.hexdigest(), test_set, description
    )


def _named(part: Part, names: list[str] | None) -> Part:
    """With text for labels, so that they compare by value whatever their type."""
    values, rows = np.unique(part.labels, return_inverse=True)
    return Part(part.values, np.array([_class_name(v, names) for v in values.tolist()])[rows])


def _class_name(label: int | str, names: list[str] | None) -> str:
    if names is not None and isinstance(label, int) and label != IGNORE:
        if not 0 <= label < len(names):
            raise InputError(f"It names {len(names)} classes, so labels are 0 to {len(names) - 1}")
        label = names[label]
    return UNKNOWN if str(label).lower() in (UNKNOWN, str(IGNORE)) else str(label)


def _class_order(stored: datasets.Stored) -> dict[str, int]:
    """Classes keep the order of their labels, so that 10 comes after 9."""
    labels = [label for part in stored.parts.values() for label in np.unique(part.labels).tolist()]
    labels.sort(key=lambda label: (isinstance(label, str), label))
    return {_class_name(label, stored.names): place for place, label in enumerate(labels)}


def _classes(part: Part) -> set[str]:
    return set(part.labels.tolist()) - {UNKNOWN}


def _rows(part: Part, index: np.ndarray) -> Part:
    return Part(part.values[index], part.labels[index])


def _split(
    parts: dict[str, Part], holdout: bool, new_classes: bool, is_named: bool
) -> tuple[Part, Part, list[str]]:
    """The training set, the test set, and notes on how they came about."""
    train, test, notes = parts["train"], parts.get("test") or parts.get("val"), []
    if len(known := _classes(train)) < 2:
        found = f"only the class {min(known)!r}" if known else "no class"
        raise InputError(f"It has {found}, and needs at least two")
    if new_classes and (test is None or _classes(test) <= known):
        train, test = _by_class(train, test or train)
        notes.append("A fixed third of the classes is held out for the test.")
    elif test is None:
        train, test = _by_picture(train, TEST_SHARE)
        notes.append("A fixed fifth of each class is held out for the test.")

    if {"test", "val"} <= parts.keys():
        notes.append(f"Left out: the {'test' if holdout else 'validation'} set. See `holdout`.")
    if holdout and {"test", "val"} <= parts.keys() and not new_classes:
        test = parts["val"]
    elif holdout and not _classes(test) <= _classes(train):
        train, test = _by_class(train, train)
    elif holdout and is_named:
        cut = len(train.labels) - int(HOLDOUT_SHARE * len(train.labels))
        train, test = _rows(train, np.arange(cut)), _rows(train, np.arange(cut, len(train.labels)))
    elif holdout:
        train, test = _by_picture(train, HOLDOUT_SHARE)
    _check_test(_classes(train), test)
    if not _classes(test) <= _classes(train) and (unknown := test.labels == UNKNOWN).any():
        test = _rows(test, ~unknown)
        notes.append(f"Left out: {unknown.sum():,} test images with no class, and so no match.")
    return train, test, notes


def _check_test(known: set[str], test: Part) -> None:
    tested = _classes(test)
    if not tested:
        raise InputError("No test image has a class")
    if tested & known and tested - known:
        raise InputError(
            f"The test class {min(tested - known)!r} has no training images, and "
            f"{min(tested & known)!r} has. To score rejection, label the new images "
            f"{UNKNOWN} or {IGNORE}. To score verification, test on new classes alone."
        )
    sizes = Counter(test.labels[test.labels != UNKNOWN].tolist())
    if tested - known and sum(size > 1 for size in sizes.values()) < 2:
        raise InputError("Verification needs two new classes with at least two images each")


def _by_class(train: Part, test: Part) -> tuple[Part, Part]:
    """A fixed random third of the classes leaves `train`, and is all that stays in `test`."""
    classes = np.random.RandomState(0).permutation(sorted(_classes(train)))
    if len(classes) < 4:
        raise InputError("It needs at least four classes, to train on two and hold two out")
    new = classes[: max(2, round(NEW_SHARE * len(classes)))]
    return _rows(train, ~np.isin(train.labels, new)), _rows(test, np.isin(test.labels, new))


def _by_picture(whole: Part, share: float) -> tuple[Part, Part]:
    """A fixed random share of each class. Copies stay on one side, whatever their labels."""
    random = np.random.default_rng(0)
    numbers: dict[bytes, int] = {}
    pictures = np.array([numbers.setdefault(each, len(numbers)) for each in _identities(whole)])
    _, first_rows = np.unique(pictures, return_index=True)
    held = []
    for label in dict.fromkeys(whole.labels[first_rows].tolist()):
        own = random.permutation(np.flatnonzero(whole.labels[first_rows] == label))
        if len(own) > 1:
            held += own[: max(1, round(share * len(own)))].tolist()
    is_test = np.isin(pictures, held)
    train, test = _rows(whole, ~is_test), _rows(whole, is_test)
    if small := _classes(whole) - (_classes(train) & _classes(test)):
        raise InputError(
            f"The class {min(small)!r} is too small to split: it needs two different images, "
            "one to train on and one to test"
        )
    return train, test


def _mixed(part: Part, in_pairs: bool = False) -> Part:
    """In a fixed random order that spreads each class evenly, so the first rows are fair."""
    order = np.random.default_rng(0).permutation(len(part.labels))
    _, labels, sizes = np.unique(part.labels[order], return_inverse=True, return_counts=True)
    rank = np.empty(len(labels), int)  # Of each image in its class.
    rank[labels.argsort(kind="stable")] = np.concatenate([np.arange(size) for size in sizes])
    if in_pairs:  # Verification needs matching pairs among the first rows.
        return _rows(part, order[np.lexsort([labels, (rank // 2) / sizes[labels]])])
    return _rows(part, order[(rank / sizes[labels]).argsort(kind="stable")])


def _identities(part: Part) -> list[bytes]:
    """The same for two images only if they are copies."""
    return [hashlib.sha256(np.ascontiguousarray(each).data).digest() for each in part.values]


def _hash(test: Part) -> str:
    labelled = sorted(zip(map(bytes.hex, _identities(test)), test.labels.tolist(), strict=True))
    digest = cache.key(labelled)[:12]
    return "mnist" if digest == MNIST_TEST_SET else f"#{digest}"


def _copies(train: Part, test: Part) -> list[str]:
    trained = set(_identities(train))
    count = sum(each in trained for each in _identities(test))
    return [f"Of the test images, {count:,} are copies of training images."] if count else []


def _description(train: Part, test: Part, classes: list[str], known: int) -> str:
    def listed(names: list[str]) -> str:
        return ", ".join(names[:12]) + (", …" if names[12:] else "")

    def counted(part: Part) -> str:
        unit = "images" if part.values.ndim == 4 else f"vectors of width {part.values.shape[1]}"
        unknown = np.sum(part.labels == UNKNOWN)
        return f"{len(part.labels):,} {unit}" + (f" ({unknown:,} with no class)" if unknown else "")

    new = f" of {len(classes) - known} new classes ({listed(classes[known:])})"
    return (
        f"The training set has {counted(train)} of {known} classes ({listed(classes[:known])}). "
        f"The test set has {counted(test)}{new if classes[known:] else ''}."
    )
