"""A benchmark's features, shipped or the user's, and the rows of them that a task uses."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.osda import catalogue, mixes
from lossbook.osda.config import Config


class Benchmark(NamedTuple):
    features: Tensor  # (N, D)
    domains: np.ndarray  # (N,) names
    classes: np.ndarray  # (N,) names
    digest: str  # A hash of its file.


class Problem(NamedTuple):
    """All that training may see, as rows of one feature matrix. It holds no target label."""

    source: Tensor
    source_labels: Tensor
    target: Tensor
    seed: int

    @property
    def known(self) -> int:
        return int(self.source_labels.max()) + 1


def origin(config: Config) -> str | Path:
    """What `load` takes for this config."""
    return config.features or config.backbone


def load(origin: str | Path) -> Benchmark:
    """Office-31 by the name of a backbone, or a file of features by its path."""
    if isinstance(origin, Path):
        return _read(origin, files.sha256(origin))
    return _office31(origin)


@lru_cache
def _office31(backbone: str) -> Benchmark:
    name = f"office31/{backbone}.npz"
    return _read(files.checked_data(name), *files.data_hash(name))


@lru_cache(maxsize=2)
def _read(file: Path, digest: str) -> Benchmark:
    domains, classes = catalogue.rows(file)
    features = as_matrix(catalogue.read_array(file, "features"), f"The features in {file}")
    if len(features) != len(domains):
        raise InputError(f"{file} has {len(features)} rows of features for {len(domains)} paths")
    return Benchmark(features, np.array(domains), np.array(classes), digest)


def as_matrix(values: np.ndarray, what: str) -> Tensor:
    """Features (N, D) in float32. `what` names them in an error."""
    values = np.asarray(values)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "buif":
        raise InputError(f"{what} must be numbers (N, D), not {values.dtype} {values.shape}")
    if not np.isfinite(values).all():
        raise InputError(f"{what} hold values that are not finite")
    return torch.from_numpy(values.astype(np.float32))


def problem(config: Config, benchmark: Benchmark | None = None) -> tuple[Problem, np.ndarray]:
    """A task's problem and, apart from it, the target labels: 0 to K−1, or K for unknown."""
    benchmark = benchmark or load(origin(config))
    known, unknown = config.classes
    source_name, target_name = config.domains
    is_known = np.isin(benchmark.classes, known)
    is_unknown = np.isin(benchmark.classes, unknown)
    labels = np.where(is_known, np.searchsorted(known, benchmark.classes), len(known))

    source = np.flatnonzero((benchmark.domains == source_name) & is_known)
    target = np.flatnonzero((benchmark.domains == target_name) & (is_known | is_unknown))
    if config.unknown_share is not None:
        target = target[mixes.with_share(is_known[target], config.unknown_share, config.seed)]
    if config.mix is not None:
        names = benchmark.classes[target]
        target = target[mixes.with_mix(is_known[target], names, config.mix, config.seed)]
    if absent := sorted(set(known) - set(benchmark.classes[source])):
        raise InputError(f"The source {source_name} has no image of the known class {absent[0]!r}")
    if not len(target):
        raise InputError(f"The target {target_name} has no image of these classes")

    source_labels = torch.from_numpy(labels[source]).long()
    rows = Problem(torch.from_numpy(source), source_labels, torch.from_numpy(target), config.seed)
    return rows, labels[target]
