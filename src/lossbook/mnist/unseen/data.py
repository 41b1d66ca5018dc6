"""Omniglot: characters to train on, and one-shot tasks on characters that training never sees.

Shapes: K characters, each with N drawings of S × S pixels.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook.core import files

FILE = "omniglot/omniglot.npz"
DRAWN_SIZE, SIZE = 105, 32
WAYS = 20
TASKS_AN_ALPHABET = 200
REACH = 2.2  # From the middle of a frame to its edge, in standard deviations of the ink.


class Task(NamedTuple):
    """Match one drawing of each of these characters to the nearest of their examples."""

    characters: np.ndarray
    example: int  # Which drawing of each character is its example,
    test: int  # and which one is to be matched.


class Exam(NamedTuple):
    images: Tensor  # (K, N, 1, S, S)
    tasks: list[Task]


class Omniglot(NamedTuple):
    train: Tensor  # (K, N, 1, S, S)
    tuning: Exam
    runs: Exam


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


def framed(ink: Tensor) -> Tensor:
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
    grid = F.affine_grid(maps, [len(ink), 1, 3 * SIZE, 3 * SIZE], align_corners=False)
    return 255 * F.avg_pool2d(F.grid_sample(ink[:, None], grid, align_corners=False), 3)


def tuning_tasks(alphabet_of: np.ndarray) -> list[Task]:
    """Tasks like the authors': 20 characters of one alphabet, or all if it has fewer."""
    random = np.random.RandomState(0)  # Unlike numpy's newer generators, its stream never changes.
    tasks = []
    for alphabet in np.unique(alphabet_of):
        for _ in range(TASKS_AN_ALPHABET):
            characters = random.permutation(np.flatnonzero(alphabet_of == alphabet))[:WAYS]
            example, test = random.permutation(20)[:2]
            tasks.append(Task(characters, example, test))
    return tasks


@cache
def load(every: int = 1) -> Omniglot:
    """The data as the network sees it. A miniature keeps only one character in `every`."""

    def images(part: str) -> Tensor:
        characters = torch.from_numpy(drawings(part)[::every])
        return torch.stack([framed(ink.float()) for ink in characters])

    tuning = Exam(images("tuning"), tuning_tasks(alphabets("tuning")[::every]))
    runs = images("runs")
    run_tasks = [Task(run, 0, 1) for run in np.arange(len(runs)).reshape(-1, WAYS)]
    return Omniglot(images("train"), tuning, Exam(runs, run_tasks))
