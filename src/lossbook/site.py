"""Copying the book out of the package, and building it."""

import shutil
import subprocess
import sys
from pathlib import Path

from lossbook import files
from lossbook.errors import InputError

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


def build(folder: Path) -> int:
    """Execute every page again, as Sphinx cannot see an edit in src/. Warnings are errors."""
    if not (folder / "_toc.yml").is_file():
        raise InputError(f"{folder.absolute()} holds no book. Make one with `lossbook init DIR`.")
    jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    return subprocess.call(
        [*jupyter_book, "build", "--all", "-W", "--keep-going", folder.absolute()]
    )
