"""Finding images in folders as people really keep them."""

import re
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.images.pictures import is_image

# What systems and network drives leave in folders, beside names that start with a dot.
LITTER = {
    "__macosx", "icon\r", "thumbs.db", "desktop.ini", "$recycle.bin", "system volume information",
    "lost+found", "@eadir", "#recycle", "#snapshot", "@__thumb", "@recycle", "@recently-snapshot",
}  # fmt: skip
SPLITS = {"train": "train(ing)?", "test": "test(ing)?|t10k", "val": "val(id(ation)?)?|dev"}


class Listing(NamedTuple):
    """All that lies below a folder, but litter. Each list is in a fixed order."""

    images: list[Path]
    folders: list[Path]
    others: list[Path]  # Files that are not images.
    repeats: list[Path]  # Links that loop, or lead to something listed under another name.


def scan(folder: Path) -> Listing:
    """Links are followed, and each file is listed once: under its own name, if that is here."""
    found = Listing([], [], [], [])
    root = files.real(folder)
    seen = {root, *root.parents}
    waiting: deque[tuple[Path, Path]] = deque()  # Each path, and where it really is.

    def enter(parent: Path, real_parent: Path) -> None:
        for path in _entries(parent):
            if not path.is_symlink():
                waiting.appendleft((path, real_parent / path.name))
            elif files.inside(parent, path):
                found.repeats.append(path)
            else:
                waiting.append((path, files.real(path)))  # Links wait until all else has been seen.

    enter(folder, root)
    while waiting:
        path, real = waiting.popleft()
        if real in seen:
            found.repeats.append(path)
        elif path.is_dir():
            found.folders.append(path)
            enter(path, real)
        elif (path.is_file() or not path.exists()) and is_image(path):  # Never a pipe.
            found.images.append(path)
        else:
            found.others.append(path)
        seen.add(real)
    return Listing(*(sorted(paths, key=lambda path: path.parts) for paths in found))


def find_images(folder: Path) -> list[Path]:
    """Every image at any depth below `folder`, in a fixed order."""
    return scan(folder).images


def by_class(folder: Path) -> tuple[dict[str, list[Path]], list[Path]]:
    """The images of each class folder, and those in none. A lone `images/` level is passed."""
    found = scan(folder)
    depth = len(folder.parts)
    nested = [path for path in found.images if len(path.parts) > depth + 1]
    top = folder / "images" if {path.parts[depth] for path in nested} == {"images"} else folder
    level = len(top.parts)
    classes: dict[str, list[Path]] = {_nfc(p.name): [] for p in found.folders if p.parent == top}
    loose = []
    for path in found.images:
        if len(path.parts) > level + 1:
            classes[_nfc(path.parts[level])].append(path)
        else:
            loose.append(path)
    return classes, loose


def split_named(name: str) -> str | None:
    """`train`, `test` or `val`, for a folder called `Training`, `test_set`, `seg_train` or so."""
    for split, word in SPLITS.items():
        pattern = rf"(.*[\W_])?({word})[\W_]?(data|set|dataset|images?|imgs|split)?[\W_\d]*"
        if re.fullmatch(pattern, name.lower()):
            return split
    return None


def check_not_splits(names: Iterable[str], where: str) -> None:
    """Refuse "classes" that are called `train` and `test`."""
    splits = {split_named(name): name for name in names}
    if "train" in splits and (other := splits.get("test") or splits.get("val")):
        raise InputError(
            f"In {where}, {splits['train']!r} and {other!r} look like a training and a test set, "
            "and not like classes. Give a folder that has a folder for each class."
        )


def classes(folder: Path) -> dict[str, list[Path]]:
    """As `by_class`, for a folder that must be all class folders. Some may be empty."""
    found, loose = by_class(folder)
    if loose:
        raise InputError(f"The image {loose[0]} is in no class folder")
    check_not_splits(found, str(folder))
    # One shared name, as in CLASS/images/, could not be a set of classes.
    inner = [{path.parent.name for path in paths} - {name} for name, paths in found.items()]
    shared = [name for name, count in Counter(n for ns in inner for n in ns).items() if count > 1]
    if len(shared) > 1:
        raise InputError(
            f"The folders in {folder} hold the same subfolders, such as {min(shared)!r} and "
            f"{max(shared)!r}, so it is not clear which are the classes. Give one of those "
            "folders, or put the images of each class directly in its own."
        )
    return found


def left_out(folder: Path) -> str:
    """What `folder` holds that is not used, in words for the user. Empty if there is nothing."""
    found = scan(folder)
    kinds = [
        (found.others, "file that is not an image", "files that are not images"),
        (found.repeats, "link that loops or repeats", "links that loop or repeat"),
    ]
    sentences = []
    for paths, one, many in kinds:
        if paths:
            examples = ", ".join(repr(p.relative_to(folder).as_posix()) for p in paths[:3])
            more = ", …" if len(paths) > 3 else ""
            kind = one if len(paths) == 1 else many
            sentences.append(
                f"Left out of {folder.resolve().name!r}: {len(paths)} {kind} ({examples}{more})."
            )
    return " ".join(sentences)


def _entries(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot list the folder {folder}: {error.strerror}") from None
    return [p for p in paths if not p.name.startswith(".") and p.name.lower() not in LITTER]


def _nfc(name: str) -> str:
    """macOS may store é as e and an accent, where other systems store one character."""
    return normalize("NFC", name)
