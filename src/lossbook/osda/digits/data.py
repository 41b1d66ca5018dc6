"""USPS and MNIST at one size, and what a task shows of them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook.core.files import checked_data
from lossbook.images import idx

SIDE = 20
MNIST_IMAGES = 20_000


class Problem(NamedTuple):
    """All that training may see. It holds no target label."""

    source: Tensor  # (N, 1, 20, 20), from 0 to 1
    source_labels: Tensor  # (N,), from 0 to K−1
    target: Tensor  # (M, 1, 20, 20)

    @property
    def known(self) -> int:
        return int(self.source_labels.max()) + 1


@cache
def domain(letter: str) -> tuple[Tensor, np.ndarray]:
    """A domain's training images (N, 1, 20, 20) and digits (N,).

    USPS is padded, and MNIST trimmed and shrunk, so that their digits are about as tall.
    """
    if letter == "U":
        with np.load(checked_data("usps/usps.npz")) as stored:
            images, digits = stored["train_images"], stored["train_labels"]
        return F.pad(torch.tensor(images[:, None]) / 255, (2, 2, 2, 2)), digits
    images, digits = idx.mnist("train")
    pixels = torch.tensor(images[:MNIST_IMAGES, None, 2:-2, 2:-2]) / 255
    return F.interpolate(pixels, SIDE, mode="bilinear", antialias=True), digits[:MNIST_IMAGES]


def problem(task: str, known: Sequence[int]) -> tuple[Problem, np.ndarray]:
    """A task's problem and, apart from it, the target labels: 0 to K−1, or K for unknown."""
    source, source_digits = domain(task[0])
    target, target_digits = domain(task[-1])
    label_of = np.array([known.index(d) if d in known else len(known) for d in range(10)])
    kept = np.flatnonzero(np.isin(source_digits, known)).tolist()
    source_labels = torch.tensor(label_of[source_digits[kept]], dtype=torch.long)
    return Problem(source[kept], source_labels, target), label_of[target_digits]
