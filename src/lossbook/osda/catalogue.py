"""The names in a benchmark: its domains, its tasks and its classes."""

from __future__ import annotations

from functools import lru_cache
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

from lossbook.core.errors import InputError, check_names
from lossbook.osda import office31

if TYPE_CHECKING:
    import numpy as np

FORMAT = 1


class Catalogue(NamedTuple):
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


OFFICE31 = Catalogue(tuple(office31.DOMAINS.values()), office31.CLASSES)


def read_array(file: Path, name: str) -> np.ndarray:
    """One array of a file that `lossbook embed` wrote."""
    from lossbook.core import npz

    with npz.opened(file, f"{file} is not a file of features from `lossbook embed`") as stored:
        later, array = stored.get("format", FORMAT) > FORMAT, stored[name]
    if later:
        raise InputError(f"{file} was written by a later lossbook: upgrade to open it")
    return array


def rows(file: Path) -> tuple[list[str], list[str]]:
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


def catalogue(file: Path) -> Catalogue:
    status = file.stat()
    return _catalogue(file, status.st_ctime_ns, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=8)
def _catalogue(file: Path, *version: int) -> Catalogue:
    domains, classes = rows(file)
    return Catalogue(tuple(sorted(set(domains))), tuple(sorted(set(classes))))
