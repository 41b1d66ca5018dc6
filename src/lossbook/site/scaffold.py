"""Copying the book out of the package, and adding a chapter to a book."""

import io
import re
import shutil
import sys
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import Any

from lossbook.core import files
from lossbook.core.errors import InputError

BOOK = ["_config.yml", "_toc.yml", "jupytext.toml", "book", "sweeps", "data/README.md"]
PART = "Your chapters"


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


def new(name: str, folder: Path) -> Path:
    """Write a chapter and its topic, list the chapter, and return its notebook."""
    if not re.fullmatch(r"[^\W_][\w-]{0,99}", name):
        raise InputError(f"A chapter's name is letters, digits, - and _, which {name!r} is not")
    toc = folder / "_toc.yml"
    if not toc.is_file():
        raise InputError(f"{folder.absolute()} holds no book. Make one with `lossbook init DIR`.")
    taken = [*folder.glob("book/*")]
    for book in (folder, files.ROOT):  # A topic or a study would hide the package's of that name.
        taken += [*book.glob("book/studies/*"), *book.glob("data/recorded/*")]
    for path in taken:
        if path.name.partition(".")[0].casefold() == name.casefold():
            raise InputError(f"{path} exists. Choose another name. Nothing was overwritten.")
    # A chapter runs in its own folder, where Python would import its script in the module's place.
    if name in {*sys.stdlib_module_names, *packages_distributions(), "lossbook"}:
        raise InputError(f"{name}.py would hide the Python module {name}. Choose another name.")
    contents = _listed(toc, f"book/{name}.ipynb")

    import jupytext

    script = _template("new_chapter.txt", name)
    script = script.replace("BOOK_FOLDER", repr(folder.resolve().as_posix()))
    notebook = folder / "book" / f"{name}.ipynb"
    files.write(folder / "book/studies" / f"{name}.py", _template("new_topic.txt", name).encode())
    files.write(notebook.with_suffix(".py"), script.encode())
    files.write(notebook, jupytext.writes(jupytext.reads(script, "py:percent"), "ipynb").encode())
    files.write(toc, contents)
    return notebook


def _template(file: str, name: str) -> str:
    return Path(__file__).with_name(file).read_text("utf-8").replace("CHAPTER_NAME", name)


def _listed(toc: Path, file: str) -> bytes:
    """The table of contents with one more chapter, and all its comments."""
    from ruamel.yaml import YAML, YAMLError

    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        contents = yaml.load(toc)
        chapters = _own_chapters(contents)
    except (YAMLError, AttributeError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {toc} as a table of contents: {error}") from None
    if {"file": file} not in chapters:
        chapters.append({"file": file})
    written = io.BytesIO()
    yaml.dump(contents, written)
    return written.getvalue()


def _own_chapters(contents: Any) -> list[dict[str, str]]:
    if "parts" not in contents:
        return contents.setdefault("chapters", [])
    if all(part.get("caption") != PART for part in contents["parts"]):
        contents["parts"].append({"caption": PART, "chapters": []})
    return next(part for part in contents["parts"] if part.get("caption") == PART)["chapters"]
