"""A source and a target domain, read from folders."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lossbook.core.errors import InputError
from lossbook.images.folders import by_class, find_images

UNKNOWN = "unknown"


class Domains(NamedTuple):
    """Labels index `classes`, and `len(classes)` is unknown."""

    classes: list[str]
    source: list[Path]
    source_labels: np.ndarray
    target: list[Path]
    target_labels: np.ndarray | None  # None where the target is not wholly sorted into classes.
    unsorted: list[Path]  # Target images that are in no class folder.


def read(source: Path, target: Path) -> Domains:
    """The target counts as labelled if it is all in folders, one named as a source class."""
    known, loose = by_class(source)
    for name, paths in known.items():
        if name.strip().casefold() == UNKNOWN:
            raise InputError(
                f"The source class {name!r} clashes with the label 'unknown': rename it"
            )
        if not paths:
            raise InputError(f"The source class {name!r} in {source} holds no images")
    if len(known) < 2:
        found = f"only the class {next(iter(known))!r}" if known else "no class folder"
        raise InputError(f"The source {source} has {found}, and needs at least two")
    if loose:
        raise InputError(f"The source image {loose[0]} is in no class folder")
    classes = list(known)
    source_labels = np.repeat(range(len(classes)), [len(paths) for paths in known.values()])

    images = find_images(target)
    if not images:
        raise InputError(f"The target {target} holds no images")
    sorted_images, _ = by_class(target)
    # `Cat` in the target is the source's `cat`, unless the source has both.
    index = {name.casefold(): i for i, name in enumerate(classes)}
    index |= {name: i for i, name in enumerate(classes)}
    label_of = {
        path: index.get(name, index.get(name.casefold(), len(classes)))
        for name, paths in sorted_images.items()
        for path in paths
    }
    unsorted = [path for path in images if path not in label_of]
    labelled = not unsorted and min(label_of.values()) < len(classes)
    if labelled and (empty := [name for name, paths in sorted_images.items() if not paths]):
        raise InputError(f"The target class {empty[0]!r} in {target} holds no images")
    target_labels = np.array([label_of[path] for path in images]) if labelled else None
    return Domains(classes, sum(known.values(), []), source_labels, images, target_labels, unsorted)
