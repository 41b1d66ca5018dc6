"""The data sets that have a name. Each imports what it needs, so checking a name is instant."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lossbook.core.errors import InputError

if TYPE_CHECKING:
    import numpy as np

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


class Raw(NamedTuple):
    """A data set as it is stored. Each part is its images and their labels."""

    train: tuple[np.ndarray, np.ndarray]
    test: tuple[np.ndarray, np.ndarray] | None
    names: list[str] | None = None  # What the labels 0, 1, ... stand for.


def mnist() -> Raw:
    from lossbook.images import idx

    return Raw(idx.mnist("train"), idx.mnist("t10k"))


def fashion() -> Raw:
    """torchvision downloads Fashion-MNIST into the cache, unless Debian's package has the files."""
    from filelock import FileLock
    from torchvision.datasets import FashionMNIST, utils

    from lossbook.core import cache

    root = cache.folder() / "torchvision"
    raw = root / "FashionMNIST" / "raw"
    with FileLock(root / "fashion.lock"):
        if not (unpacked := root / "fashion.done").exists():
            raw.mkdir(parents=True, exist_ok=True)
            for half_written in raw.glob("*-ubyte"):
                half_written.unlink()
            for archive in DEBIAN_FASHION.glob("*.gz"):
                utils.extract_archive(archive, raw)
        try:
            train = FashionMNIST(root, train=True, download=True)
            test = FashionMNIST(root, train=False)
        except RuntimeError as error:
            raise InputError(
                f"The data set fashion could not be downloaded or read in {root}: {error}\n"
                "Give `dataset` a folder with its four idx files instead."
            ) from None
        unpacked.touch()
    return Raw(
        (train.data.numpy(), train.targets.numpy()),
        (test.data.numpy(), test.targets.numpy()),
        FashionMNIST.classes,
    )


NAMED = {"mnist": mnist, "fashion": fashion}
