"""A benchmark's features, shipped or the user's, and the ways to pick a target from them."""

from functools import lru_cache
from itertools import permutations
from pathlib import Path
from typing import Literal, NamedTuple
from unicodedata import normalize

import numpy as np
import torch
from torch import Tensor

from lossbook.core import files
from lossbook.core.errors import InputError, check_names
from lossbook.osda import office31

FORMAT = 1  # Of the files that `lossbook embed` writes.
Mix = Literal[
    "nothing unknown", "5% unknown", "half unknown", "95% unknown", "nothing known",
    "one known class", "five and five",
]  # fmt: skip


class Catalogue(NamedTuple):
    """The names in a benchmark."""

    domains: tuple[str, ...]
    classes: tuple[str, ...]

    def domains_of(self, task: str) -> tuple[str, str]:
        """A task is SOURCE-TARGET, by their names or, where those differ, by capital initials."""
        pairs = list(permutations(self.domains, 2))
        tasks = {f"{source}-{target}": (source, target) for source, target in pairs}
        initials = {
            f"{source[0]}-{target[0]}".upper(): (source, target) for source, target in pairs
        }
        if len(initials) == len(pairs):
            tasks = initials | tasks
        check_names([task], tasks, "task")
        return tasks[task]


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


def catalogue(origin: str | Path) -> Catalogue:
    """The names in what `load` would read. Every config asks, so the features stay unread."""
    if not isinstance(origin, Path):
        return Catalogue(tuple(office31.DOMAINS.values()), office31.CLASSES)
    status = origin.stat()
    return _catalogue(origin, status.st_ctime_ns, status.st_mtime_ns, status.st_size)


def load(origin: str | Path) -> Benchmark:
    """Office-31 by the name of a backbone, or a file of features by its path."""
    if isinstance(origin, Path):
        return _read(origin, files.sha256(origin))
    return _office31(origin)


@lru_cache(maxsize=8)
def _catalogue(file: Path, *version: int) -> Catalogue:
    domains, classes = _names_of_rows(file)
    return Catalogue(tuple(sorted(set(domains))), tuple(sorted(set(classes))))


@lru_cache
def _office31(backbone: str) -> Benchmark:
    name = f"office31/{backbone}.npz"
    return _read(files.checked_data(name), *files.data_hash(name))


@lru_cache(maxsize=2)
def _read(file: Path, digest: str) -> Benchmark:
    domains, classes = _names_of_rows(file)
    features = as_matrix(read_array(file, "features"), f"The features in {file}")
    if len(features) != len(domains):
        raise InputError(f"{file} has {len(features)} rows of features for {len(domains)} paths")
    return Benchmark(features, np.array(domains), np.array(classes), digest)


def _names_of_rows(file: Path) -> tuple[list[str], list[str]]:
    """The domain and the class of each row, from paths that begin DOMAIN/ and end CLASS/FILE."""
    domains, classes = [], []
    for path in read_array(file, "paths").astype(str).ravel().tolist():
        parts = normalize("NFC", path).split("/")
        if len(parts) < 3:
            raise InputError(f"In {file}, the path {path!r} does not run DOMAIN/…/CLASS/FILE")
        domains.append(parts[0])
        classes.append(parts[-2])
    if len(set(domains)) < 2:
        raise InputError(f"{file} needs at least two domains, as the first folders of its paths")
    return domains, classes


def read_array(file: Path, name: str) -> np.ndarray:
    """One array of a file that `lossbook embed` wrote."""
    with files.open_npz(file, f"{file} is not a file of features from `lossbook embed`") as stored:
        later, array = stored.get("format", FORMAT) > FORMAT, stored[name]
    if later:
        raise InputError(f"{file} was written by a later lossbook: upgrade to open it")
    return array


def as_matrix(values: np.ndarray, what: str) -> Tensor:
    """Features (N, D) in float32. `what` names them in an error."""
    values = np.asarray(values)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "buif":
        raise InputError(f"{what} must be numbers (N, D), not {values.dtype} {values.shape}")
    if not np.isfinite(values).all():
        raise InputError(f"{what} hold values that are not finite")
    return torch.from_numpy(values.astype(np.float32))


def with_share(is_known: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The indices of the largest random subset in which `share` of the images are unknown."""
    known, unknown = _shuffled(is_known, seed)
    size = min(len(known) / (1 - share), len(unknown) / share if share else np.inf)
    return np.sort(np.r_[known[: round(size * (1 - share))], unknown[: round(size * share)]])


def with_mix(is_known: np.ndarray, classes: np.ndarray, mix: Mix, seed: int) -> np.ndarray:
    """The indices of a random subset with this mix. `classes` names each image's class."""
    known, unknown = _shuffled(is_known, seed)
    match mix:
        case "nothing unknown":
            return np.sort(known)
        case "5% unknown":
            return with_share(is_known, 0.05, seed)
        case "half unknown":
            return with_share(is_known, 0.5, seed)
        case "95% unknown":
            return with_share(is_known, 0.95, seed)
        case "nothing known":
            return np.sort(unknown)
        case "one known class":
            return np.flatnonzero(np.isin(classes, classes[known[:1]]))
        case "five and five":
            return np.sort(np.r_[known[:5], unknown[:5]])


def _shuffled(is_known: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the known images and of the unknown ones, each in random order."""
    shuffle = np.random.default_rng(seed).permutation
    return shuffle(np.flatnonzero(is_known)), shuffle(np.flatnonzero(~is_known))
