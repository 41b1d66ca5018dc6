"""The shipped Office-31 features, and the rows of them that a task uses."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lossbook.config import OsdaConfig
from lossbook.core.files import checked_data
from lossbook.osda.office31 import DOMAINS


class Office31(NamedTuple):
    features: Tensor  # (4110, D)
    domains: np.ndarray  # (4110,) names
    classes: np.ndarray  # (4110,) names


class Problem(NamedTuple):
    """All that training may see, as rows of one feature matrix. It holds no target label."""

    source: Tensor
    source_labels: Tensor
    target: Tensor
    seed: int

    @property
    def known(self) -> int:
        return int(self.source_labels.max()) + 1


@cache
def load(backbone: str) -> Office31:
    with np.load(checked_data(f"office31/{backbone}.npz")) as stored:
        domains, _, classes, _ = np.array([path.split("/") for path in stored["paths"]]).T
        return Office31(torch.from_numpy(stored["features"]).float(), domains, classes)


def problem(config: OsdaConfig) -> tuple[Problem, np.ndarray]:
    """A task's problem and, apart from it, the target labels: 0 to K−1, or K for unknown."""
    office = load(config.backbone)
    known, unknown = config.classes
    is_known = np.isin(office.classes, known)
    labels = np.where(is_known, np.searchsorted(known, office.classes), len(known))
    in_source, in_target = (office.domains == DOMAINS[d] for d in config.task.split("-"))

    source = np.flatnonzero(in_source & is_known)
    target = np.flatnonzero(in_target & np.isin(office.classes, known + unknown))
    if config.unknown_share is not None:
        target = _thin(target, is_known[target], config.unknown_share, config.seed)
    rows, source_labels = torch.from_numpy(source), torch.from_numpy(labels[source])
    return Problem(rows, source_labels, torch.from_numpy(target), config.seed), labels[target]


def _thin(rows: np.ndarray, is_known: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The largest random subset of `rows` in which `share` of the images are unknown."""
    shuffle = np.random.default_rng(seed).permutation
    known, unknown = shuffle(rows[is_known]), shuffle(rows[~is_known])
    size = min(len(known) / (1 - share), len(unknown) / share if share else np.inf)
    return np.sort(np.r_[known[: round(size * (1 - share))], unknown[: round(size * share)]])
