"""Reading a labelled data set, however it is stored. All of it is used, or named in a note."""

import re
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock
from PIL import Image

from lossbook.core import cache, files, hardware, idx
from lossbook.core.errors import InputError
from lossbook.images import folders, pixels
from lossbook.losses import IGNORE

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
IDX_NAME = re.compile(r"(train|t10k|test)-(images|labels)[-.]idx\d-ubyte(\.gz)?$")
ROLES = {
    "images": ["images", "image", "imgs"],
    "x": ["x", "data", "features"],  # Images, or feature vectors.
    "labels": ["labels", "label", "y", "targets", "target"],
}
FROM_CSV = (
    'table = pandas.read_csv("train.csv"); numpy.savez("data.npz", '
    'labels=table.pop("label"), images=table.to_numpy().reshape(-1, 28, 28))'
)


class Part(NamedTuple):
    values: np.ndarray  # Images (N, C, H, W) as stored, or vectors (N, D).
    labels: np.ndarray  # (N,) whole numbers or text.


class Stored(NamedTuple):
    parts: dict[str, Part]  # `train`, and perhaps `test` and `val`.
    names: list[str] | None = None  # What the labels 0, 1, ... stand for.
    notes: tuple[str, ...] = ()  # What was left out.


def read(dataset: Any, size: int) -> Stored:
    """By name or path, or from torch data sets. Picture files are resized as they are read."""
    if isinstance(dataset, str):
        return NAMED[dataset]()
    if not isinstance(dataset, Path):
        return _from_torch(dataset if isinstance(dataset, tuple) else (dataset,), size)
    if not dataset.is_dir():
        return _from_npz(dataset)
    if found := _idx_files(dataset):
        return _from_arrays({name: idx.read(path) for name, path in found.items()})
    return _from_folders(dataset, size)


def files_of(path: Path) -> list[Path]:
    """Every file that `read` depends on."""
    if not path.is_dir():
        return [path]
    return list(_idx_files(path).values()) or folders.find_images(path)


def _mnist() -> Stored:
    return Stored({"train": _part(*idx.mnist("train")), "test": _part(*idx.mnist("t10k"))})


def _fashion() -> Stored:
    """torchvision downloads Fashion-MNIST into the cache, unless Debian's package has the files."""
    from torchvision.datasets import FashionMNIST  # Slow to import.

    folder = DEBIAN_FASHION
    if not folder.is_dir():
        root = cache.folder() / "torchvision"
        try:
            with FileLock(root / "fashion.lock"):
                folder = Path(FashionMNIST(root, download=True).raw_folder)
        except RuntimeError as error:
            raise InputError(
                f"It could not be downloaded or read in {root}: {error}\n"
                "Give `dataset` a folder with its four idx files instead."
            ) from None
    return read(folder, 28)._replace(names=FashionMNIST.classes)


NAMED = {"mnist": _mnist, "fashion": _fashion}


def _part(values: np.ndarray, labels: np.ndarray, split: str = "train") -> Part:
    values = pixels.checked_array(values, f"The array of {split} images")
    one_hot = labels.ndim == 2 and labels.shape[1] > 1 and np.isin(labels, [0, 1]).all()
    if one_hot and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.shape not in [(len(values),), (len(values), 1)]:
        raise InputError(
            f"Its {len(values)} {split} images need one label each, "
            f"and the labels have the shape {labels.shape}"
        )
    labels = labels.ravel()
    if labels.dtype.kind in "SU":
        return Part(values, np.char.decode(labels) if labels.dtype.kind == "S" else labels)
    if labels.dtype.kind not in "buif" or (labels != np.nan_to_num(labels) // 1).any():
        raise InputError(f"The {split} labels must be whole numbers or text")
    return Part(values, labels.astype(np.int64))


def _from_npz(path: Path) -> Stored:
    if path.suffix.lower() in (".csv", ".tsv"):
        raise InputError(f"A table does not say the images' shape. Convert it, as in: {FROM_CSV}")
    arrays = {}
    with files.open_npz(path, "It is not an .npz file of plain arrays") as stored:
        for name in stored:
            try:
                arrays[name] = stored[name]
            except ValueError:  # Only a pickle could open it.
                raise InputError(
                    f"{name} is not a plain array. Save text as {name}=numpy.asarray({name}, str), "
                    f"and images of one size as {name}=numpy.stack({name})"
                ) from None
    if {"paths", "features"} <= arrays.keys() and arrays.keys().isdisjoint(ROLES["labels"]):
        return _from_embedded(arrays["paths"].astype(str).tolist(), arrays["features"])
    return _from_arrays(arrays)


def _from_arrays(arrays: dict[str, np.ndarray]) -> Stored:
    """By names such as `images`, `x_train`, `testY` and `val_labels`."""
    found: dict[str, dict[str, str]] = {"train": {}}
    names, unused = None, []
    for name in arrays:
        words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        splits = [split for word in words if (split := folders.split_named(word))]
        roles = [role for role, spellings in ROLES.items() if set(words) & set(spellings)]
        if words == ["classes"]:
            names = arrays[name].astype(str).tolist()
        elif len(roles) == 1 and len(splits) <= 1 and len(words) == 1 + len(splits):
            role = "labels" if roles == ["labels"] else "images"
            first = found.setdefault((splits or ["train"])[0], {}).setdefault(role, name)
            if first != name:
                raise InputError(f"Both {first} and {name} could be the same {role}")
            if roles == ["images"] and arrays[name].ndim == 2:
                raise InputError(
                    f"{name} has the shape {arrays[name].shape}. Save pictures as "
                    f"{name}.reshape(-1, height, width), and feature vectors under the name x"
                )
        else:
            unused.append(name)
    if "images" not in found["train"]:
        given = ", ".join(arrays) or "none"
        raise InputError(f"It needs the arrays images and labels, and has {given}")
    parts = {}
    for split, named in found.items():
        if lacking := {"images", "labels"} - named.keys():
            raise InputError(f"It lacks {lacking.pop()} to go with {', '.join(named.values())}")
        parts[split] = _part(arrays[named["images"]], arrays[named["labels"]], split)
    return Stored(parts, names, (f"Left out: the arrays {', '.join(unused)}.",) if unused else ())


def _from_embedded(paths: list[str], features: np.ndarray) -> Stored:
    """A file from `lossbook embed`. Its paths end CLASS/FILE, and may begin with a split."""
    steps = [unicodedata.normalize("NFC", path).split("/") for path in paths]
    if loose := [path[0] for path in steps if len(path) < 2]:
        raise InputError(f"The image {loose[0]} is in no class folder")
    whole = _part(features, np.array([path[-2] for path in steps]))
    tops = np.array([path[0] if len(path) > 2 else "" for path in steps])
    splits, notes = _splits(sorted(set(tops.tolist())))
    if not splits:
        folders.check_not_splits(set(whole.labels.tolist()), "its paths")
        return Stored({"train": whole})
    parts = {split: Part(*(each[tops == top] for each in whole)) for split, top in splits.items()}
    return Stored(parts, None, notes)


def _splits(names: list[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """Which of these folders is each split, if one is for training, and a note of the others."""
    found: dict[str, str] = {}
    for name in names:
        if (split := folders.split_named(name)) and found.setdefault(split, name) != name:
            raise InputError(f"Both {found[split]} and {name} could be the {split} set")
    if "train" not in found:
        return {}, ()
    others = [name or "." for name in names if name not in found.values()]
    return found, (f"Left out: the folders {', '.join(others)}.",) if others else ()


def _idx_files(folder: Path) -> dict[str, Path]:
    """By names such as `train images`. A file counts once, though it is there gzipped as well."""
    found: dict[str, Path] = {}
    for path in sorted([*folder.glob("*ubyte*"), *folder.glob("raw/*ubyte*")]):
        match = IDX_NAME.search(path.name)
        if match and path.is_file() and not path.name.startswith("."):
            name = f"{match[1].replace('t10k', 'test')} {match[2]}"
            first = found.setdefault(name, path)
            if first.name != path.name.removesuffix(".gz") and first != path:
                raise InputError(f"Both {first.name} and {path.name} could be the {name}")
    return found


def _from_folders(folder: Path, size: int) -> Stored:
    """Class folders, or a training folder of them with perhaps a test folder beside it."""
    inner, loose = folders.by_class(folder)
    splits, notes = _splits(list(inner))
    if splits and folders.by_class(folder / splits["train"])[0]:  # Or it is the class of trains.
        sets = {split: folders.classes(folder / name) for split, name in splits.items()}
        notes += (f"Left out: {len(loose)} images beside those folders.",) if loose else ()
    else:
        sets, notes = {"train": folders.classes(folder)}, ()
    if not sets["train"]:
        raise InputError(f"{folder.name} holds no class folders and no idx files")
    if empty := [name for name, paths in sets["train"].items() if not paths]:
        raise InputError(f"The class {empty[0]!r} holds no images")

    parts = {}
    deep = pixels.all_deep([path for paths in sets["train"].values() for path in paths])
    for split, classes in sets.items():
        paths = [path for own in classes.values() for path in own]
        labels = np.array([name for name, own in classes.items() for _ in own])
        parts[split] = _part(pixels.read_files(paths, size, deep), labels, split)
    return Stored(parts, None, (*notes, *filter(None, [folders.left_out(folder)])))


def _from_torch(datasets: tuple[Any, ...], size: int) -> Stored:
    """Each item is read once, so a random transform would give one fixed draw: use `augment`."""
    parts = {}
    for split, dataset in zip(("train", "test"), datasets, strict=False):
        if type(dataset) is torch.utils.data.TensorDataset and len(dataset.tensors) == 2:
            x, y = dataset.tensors  # Read whole, which is far quicker.
            parts[split] = _part(x.numpy(force=True), y.numpy(force=True), split)
            continue
        iterable = isinstance(dataset, torch.utils.data.IterableDataset)
        with hardware.seeded(0, hardware.CPU):
            items = dataset if iterable else (dataset[row] for row in range(len(dataset)))
            pairs = [_item(item, size) for item in items]
        values = [value for value, _ in pairs]
        if len({value.shape for value in values}) > 1:
            values = [_same_shape(value, size) for value in values]
        labels = np.array([label for _, label in pairs])
        if (names := _class_names(dataset)) and all(map(_class_names, datasets)):
            labels = np.array([str(n if n in (IGNORE, str(n)) else names[n]) for n in labels])
        parts[split] = _part(np.array(values), labels, split)
    return Stored(parts)


def _class_names(dataset: Any) -> list[str]:
    """Those of a torchvision data set. Each numbers its own from 0, so only names compare."""
    whole = dataset.dataset if isinstance(dataset, torch.utils.data.Subset) else dataset
    return [] if getattr(whole, "target_transform", None) else list(getattr(whole, "classes", []))


def _item(item: Any, size: int) -> tuple[np.ndarray, Any]:
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise InputError(f"Each item must be a pair (image, label), not {item!r:.80}")
    image, label = (x.numpy(force=True) if torch.is_tensor(x) else x for x in item)
    if isinstance(image, Image.Image) and not image.mode.startswith(("I", "F")):
        image = _same_shape(np.asarray(image.convert("RGB")), size)
    return np.asarray(image), np.asarray(label).squeeze()


def _same_shape(image: np.ndarray, size: int) -> np.ndarray:
    """(C, size, size), with grey as three channels, so that it stacks with colour."""
    [values] = pixels.checked_array(image[None], "An image")
    if values.ndim == 1:
        raise InputError("Its vectors differ in length")
    values = values.astype(np.uint8 if values.dtype == np.uint8 else np.float32)
    values = pixels.resized(torch.from_numpy(values), size).numpy()
    return values.repeat(3, axis=0) if len(values) == 1 else values
