"""A source and a target domain, read from folders."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from lossbook.core.errors import InputError
from lossbook.images import folders

UNKNOWN = "unknown"


class Domains(NamedTuple):
    """Labels index `classes`, and `len(classes)` is unknown."""

    classes: list[str]
    source: list[Path]
    source_labels: np.ndarray
    folder: Path  # The target's.
    target: list[Path]
    target_labels: np.ndarray | None  # None where the target is not wholly sorted into classes.
    unsorted: list[Path]  # Target images that are in no class folder.
    notes: list[str]  # For the user: what was left out, and which folders count as unknown.
    corrections: Mapping[int, str] = {}  # The user's labels for some rows of the target.

    def names(self) -> list[str]:
        """The target's images, by their paths from its folder."""
        return [path.relative_to(self.folder).as_posix() for path in self.target]

    def true_labels(self) -> np.ndarray | None:
        """The target's labels as text, if its folders give any."""
        if self.target_labels is None:
            return None
        return np.array([*self.classes, UNKNOWN])[self.target_labels]


def read(source: Path, target: Path) -> Domains:
    """The images and labels of both folders. Nothing is opened yet."""
    for inner, outer in [(target, source), (source, target)]:
        # Else its images would be read as a class of the other.
        if inner.resolve() in (folder.resolve() for folder in folders.scan(outer).folders):
            raise InputError(
                f"{inner} is inside {outer}. Put the source and the target side by side."
            )
    known = dict(sorted(folders.classes(source).items()))
    for name, paths in known.items():
        if not paths:
            raise InputError(
                f"The source class {name!r} in {source} holds no images. {folders.left_out(source)}"
            )
        if spelling(name) == UNKNOWN:
            raise InputError(
                f"The source class {name!r} clashes with the label 'unknown': rename it"
            )
    if len(known) < 2:
        found = f"only the class {next(iter(known))!r}" if known else "no class folder"
        raise InputError(f"The source {source} has {found}, and needs at least two")

    domains = read_target(target, list(known))
    return domains._replace(
        source=[path for paths in known.values() for path in paths],
        source_labels=np.repeat(np.arange(len(known)), [len(paths) for paths in known.values()]),
        notes=[note for note in (folders.left_out(source), *domains.notes) if note],
    )


def read_target(target: Path, classes: list[str]) -> Domains:
    """A target with no source. It is labelled if it is all in folders, one named as a class."""
    images = folders.find_images(target)
    notes = [note] if (note := folders.left_out(target)) else []
    if not images:
        raise InputError(f"The target {target} holds no images. {note}")
    groups, unsorted = folders.by_class(target)
    domains = Domains(classes, [], np.empty(0, int), target, images, None, unsorted, notes)
    if unsorted:
        return domains

    label_of = {name: _label(name, classes) for name in groups}
    unknown = [name for name in groups if label_of[name] == len(classes)]
    absent = [name for label, name in enumerate(classes) if label not in label_of.values()]
    _refuse_near_misses(unknown, absent)
    if absent == classes:
        return domains
    if empty := [name for name, paths in groups.items() if not paths]:
        raise InputError(f"The target class {empty[0]!r} in {target} holds no images. {note}")
    if unknown:
        notes.append(f"Target folders that count as unknown: {', '.join(unknown)}.")
    if absent:
        notes.append(f"Source classes with no folder in the target: {', '.join(absent)}.")
    labels = {path: label_of[name] for name, paths in groups.items() for path in paths}
    return domains._replace(target_labels=np.array([labels[path] for path in images]))


def _label(folder: str, classes: list[str]) -> int:
    """`Sea lion` is the source's `sea_lion`, unless the source has it in several spellings."""
    if folder in classes:
        return classes.index(folder)
    alike = [name for name in classes if spelling(name) == spelling(folder)]
    if len(alike) > 1:
        raise InputError(f"The target folder {folder!r} could be any of {alike}: rename it")
    return classes.index(alike[0]) if alike else len(classes)


def _refuse_near_misses(unknown: list[str], absent: list[str]) -> None:
    """A folder `cats`, where the class `cat` has none, is more likely a slip than a new class."""
    stems = {stem: name for name in absent for stem in _stems(name)}
    for folder in unknown:
        if shared := _stems(folder) & stems.keys():
            name = stems[min(shared)]
            raise InputError(
                f"The target folder {folder!r} is nearly the source class {name!r}. Rename it: "
                f"to {name!r} if they are the same, or to something unlike it if it is unknown."
            )


def spelling(name: str) -> str:
    """A name without its case, the spaces around it, or the kind of gap between its words."""
    return re.sub(r"\b[\s-]+\b", " ", normalize("NFKC", name).casefold().replace("_", " ").strip())


def _stems(name: str) -> set[str]:
    """A name's letters and digits, with no accents or leading zeros, and its likely singulars."""
    bare = re.sub(r"[\W_]", "", normalize("NFKD", name).casefold())
    bare = re.sub(r"(?<!\d)0+(?=\d)", "", bare)
    return {bare, bare.removesuffix("s"), bare.removesuffix("es"), re.sub("ies$", "y", bare)} - {""}
