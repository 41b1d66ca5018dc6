"""Copying the book out of the package."""

import shutil
from pathlib import Path

from lossbook.core import files
from lossbook.core.errors import InputError

BOOK = ["_config.yml", "_toc.yml", "jupytext.toml", "book", "sweeps", "data/README.md"]


def init(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Nothing was overwritten.")
    folder.mkdir(parents=True, exist_ok=True)
    litter = shutil.ignore_patterns(".*", "__pycache__")
    (folder / "data").mkdir()
    for name in BOOK:
        if (files.ROOT / name).is_dir():
            shutil.copytree(files.ROOT / name, folder / name, ignore=litter)
        else:
            shutil.copy(files.ROOT / name, folder / name)
