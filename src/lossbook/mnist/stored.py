"""Reading a user's data set: a folder of class folders, a folder of idx files, or an `.npz`."""

import re
from pathlib import Path

import numpy as np

from lossbook.core import npz
from lossbook.core.errors import InputError
from lossbook.images import folders, idx
from lossbook.mnist import pixels
from lossbook.mnist.named import Raw

Part = tuple[np.ndarray, np.ndarray]

# The names of the arrays in an .npz: training images and labels, then test images and labels.
LAYOUTS = [
    ("train_images", "train_labels", "test_images", "test_labels"),
    ("x_train", "y_train", "x_test", "y_test"),
    ("images", "labels", "test_images", "test_labels"),
    ("x", "y", "x_test", "y_test"),
]
IDX_NAME = re.compile(r"(train|t10k|test)-(images|labels)[-.]idx\d-ubyte(\.gz)?$")
TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")  # The first that is there is used.


def files_of(path: Path) -> list[Path]:
    """Every file that `read` depends on."""
    if not path.is_dir():
        return [path]
    return list(_idx_files(path).values()) or folders.find_images(path)


def read(path: Path) -> Raw:
    if not path.is_dir():
        return _npz(path)
    if found := _idx_files(path):
        return _idx(found)
    if left_out := folders.left_out(path):
        print(left_out)
    return _class_folders(path)


def _npz(path: Path) -> Raw:
    with npz.opened(path, "It is not an .npz file of plain arrays") as stored:
        arrays = {name.lower(): array for name, array in stored.items()}
    names = arrays["classes"].astype(str).tolist() if "classes" in arrays else None
    for images, labels, test_images, test_labels in LAYOUTS:
        if images in arrays:
            has_test = test_images in arrays or test_labels in arrays
            test = _part(arrays, test_images, test_labels) if has_test else None
            return Raw(_part(arrays, images, labels), test, names)
    raise InputError(
        f"It needs the arrays images and labels, and has {', '.join(arrays) or 'none'}"
    )


def _part(arrays: dict[str, np.ndarray], images: str, labels: str) -> Part:
    for name in (images, labels):
        if name not in arrays:
            raise InputError(f"It lacks {name}")
    return arrays[images], arrays[labels]


def _idx_files(folder: Path) -> dict[str, Path]:
    """By names such as `train images`. A file counts once, though it is there gzipped as well."""
    found: dict[str, Path] = {}
    for path in sorted([*folder.glob("*ubyte*"), *folder.glob("raw/*ubyte*")]):
        if (
            path.is_file()
            and not path.name.startswith(".")
            and (match := IDX_NAME.search(path.name))
        ):
            name = f"{match[1].replace('t10k', 'test')} {match[2]}"
            first = found.setdefault(name, path)
            if first.name != path.name.removesuffix(".gz") and first != path:
                raise InputError(f"Both {first.name} and {path.name} could be the {name}")
    return found


def _idx(found: dict[str, Path]) -> Raw:
    arrays = {name: idx.read(path) for name, path in found.items()}
    has_test = any(name.startswith("test") for name in arrays)
    test = _part(arrays, "test images", "test labels") if has_test else None
    return Raw(_part(arrays, "train images", "train labels"), test)


def _class_folders(folder: Path) -> Raw:
    """Class folders, or a `train` folder of them with perhaps a `test` folder beside it."""
    inner = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    train = inner.get("train") or inner.get("training")
    if train is None or not folders.by_class(train)[0]:  # Or it is the class of trains.
        return Raw(_pictures(folder), None)
    test = next((inner[name] for name in TEST_FOLDERS if name in inner), None)
    for path in inner.values():
        if path not in (train, test) and not path.name.startswith("."):
            print(f"Left out of {folder.name}: the folder {path.name}.")
    return Raw(_pictures(train), _pictures(test) if test else None)


def _pictures(folder: Path) -> Part:
    classes, loose = folders.by_class(folder)
    if loose:
        raise InputError(f"The image {loose[0]} is in no class folder")
    if not classes:
        raise InputError(f"{folder.name} holds no class folders and no idx files")
    paths, labels = [], []
    for name, own in classes.items():
        if not own:
            raise InputError(f"The class {name!r} holds no images")
        paths += own
        labels += [name] * len(own)
    return pixels.from_files(paths).numpy(), np.array(labels)
