"""MNIST as tensors."""

import gzip
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lossbook.config import MnistConfig
from lossbook.core.files import checked_data

CLASSES = 10


class Digits(NamedTuple):
    images: Tensor  # (N, 1, 28, 28), bytes
    labels: Tensor  # (N,)

    def part(self, start: int, count: int) -> "Digits":
        return Digits(self.images[start : start + count], self.labels[start : start + count])


def _read_idx(name: str, header: int) -> Tensor:
    content = gzip.decompress(checked_data(f"mnist/{name}-ubyte.gz").read_bytes())
    return torch.tensor(np.frombuffer(content, np.uint8, offset=header))


@cache
def load(part: str) -> Digits:
    """The `train` or the `t10k` (test) images."""
    images = _read_idx(f"{part}-images-idx3", header=16).view(-1, 1, 28, 28)
    return Digits(images, _read_idx(f"{part}-labels-idx1", header=8).long())


def train_and_test(config: MnistConfig) -> tuple[Digits, Digits]:
    test = load("train").part(50_000, 10_000) if config.holdout else load("t10k")
    return load("train").part(0, config.train_size), test.part(0, config.images)


def mislabel(labels: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """Give `share` of the images one of the nine wrong labels, at random."""
    wrong = (labels + torch.randint(1, CLASSES, labels.shape, generator=generator)) % CLASSES
    chosen = torch.randperm(len(labels), generator=generator) < round(share * len(labels))
    return torch.where(chosen, wrong, labels)
