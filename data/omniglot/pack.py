"""Remake omniglot.npz from three archives of github.com/brendenlake/omniglot, commit 057f034.

    python pack.py FOLDER

FOLDER holds images_background_small1.zip, images_background_small2.zip and all_runs.zip.
Every pixel is kept: a row of 105 is packed into 14 bytes, with ink as 1.
"""

import sys
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import numpy as np
from PIL import Image


def read(archive: ZipFile, name: str) -> np.ndarray:
    ink = ~np.array(Image.open(archive.open(name)).convert("1"))
    return np.packbits(ink, axis=-1)


def characters(archive: ZipFile) -> dict[str, list[np.ndarray]]:
    """Each `Alphabet/character01`, with its 20 drawings in the order of the drawers."""
    found: dict[str, list[np.ndarray]] = {}
    for name in sorted(archive.namelist()):
        if name.endswith(".png"):
            character = "/".join(PurePosixPath(name).parts[-3:-1])
            found.setdefault(character, []).append(read(archive, name))
    return found


def run(archive: ZipFile, number: int) -> list[list[np.ndarray]]:
    """The 20 characters of a run, each as its example and then its test image."""
    lines = archive.read(f"run{number:02}/class_labels.txt").decode().splitlines()
    pairs = sorted(line.split()[::-1] for line in lines)
    return [[read(archive, name) for name in pair] for pair in pairs]


folder = Path(sys.argv[1])
train = characters(ZipFile(folder / "images_background_small1.zip"))
second = characters(ZipFile(folder / "images_background_small2.zip"))
tuning = {name: drawings for name, drawings in second.items() if name not in train}
runs = ZipFile(folder / "all_runs.zip")
np.savez_compressed(
    Path(__file__).with_name("omniglot.npz"),
    train=np.array(list(train.values())),
    train_names=np.array(list(train)),
    tuning=np.array(list(tuning.values())),
    tuning_names=np.array(list(tuning)),
    runs=np.array([run(runs, number) for number in range(1, 21)]),
)
