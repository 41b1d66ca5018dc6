"""Finding and importing a book's topics: the plain modules in `book/studies/`.

A topic may define any of these.

    STUDIES = {study: a function that gives its configs}
    CLAIMS = {chapter: a function that yields its claims}
    SAMPLE = [(study, the settings of runs that `lossbook verify` trains again in full)]
"""

import contextlib
import importlib
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

from torch.utils.data import Dataset

from lossbook.core import cache, files
from lossbook.core.book import around
from lossbook.core.config import Config
from lossbook.core.errors import InputError, check_names

PACKAGE = "lossbook_studies_"
_named_books: list[Path] = []


def grid(**axes: Sequence[Any]) -> list[dict[str, Any]]:
    """Every combination of settings, with the last axis changing fastest."""
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def books() -> list[Path]:
    """Where topics and records are looked for: the book around us first, and the package last."""
    return list(dict.fromkeys(filter(None, [around(), *_named_books, files.ROOT])))


def _files() -> dict[str, Path]:
    found: dict[str, Path] = {}
    for book in books():
        for file in sorted(book.glob("book/studies/[!._]*.py")):
            found.setdefault(file.stem, file)
    return found


def digest() -> str:
    """A hash of all the topics."""
    return cache.key([(str(file), files.sha256(file)) for file in _files().values()])


def _package() -> str:
    """The name of a package that holds the topics, so that they can import each other.

    An edit gives a new name, so a running kernel never takes yesterday's topic for today's.
    """
    name = f"{PACKAGE}{digest()[:12]}"
    if name not in sys.modules:
        spec = ModuleSpec(name, loader=None, is_package=True)
        spec.submodule_search_locations = [str(book / "book" / "studies") for book in books()]
        sys.modules[name] = module_from_spec(spec)
        importlib.invalidate_caches()
    return name


def topic(name: str, book: str | Path | None = None) -> ModuleType:
    """The module `book/studies/NAME.py`, of the book around us or else of the package.

    `book` names a further book to look in, for a chapter that is run from outside its own.
    """
    if name not in _files() and book:
        _named_books.append(Path(book).absolute())
    found = _files()
    if name not in found:
        raise InputError(
            f"There is no book/studies/{name}.py in {' or '.join(map(str, books()))}. "
            f"Run from the folder of the book that has it. The topics here are {', '.join(found)}."
        )
    root = found[name].parents[2]
    # A topic can import whatever a chapter of its book can.
    sys.path += [folder for folder in (str(root / "book"), str(root)) if folder not in sys.path]
    # Python dates compiled code only to the second, and would write it into the package.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    module = f"{_package()}.{name}"
    try:
        with contextlib.chdir(root):
            return importlib.import_module(module)
    finally:
        sys.dont_write_bytecode = before


def _name(module: ModuleType) -> str:
    return module.__name__.partition(".")[2]


def _topics() -> list[ModuleType]:
    return [topic(name) for name in _files()]


def studies() -> dict[str, ModuleType]:
    """Each study's name, with the topic that defines it."""
    found: dict[str, ModuleType] = {}
    for module in _topics():
        for study in getattr(module, "STUDIES", {}):
            if study in found:
                raise InputError(
                    f"{found[study].__file__} and {module.__file__} both define the study "
                    f"{study}. Rename one."
                )
            found[study] = module
    return found


def configs(study: str) -> list[Config]:
    """The runs that a study asks for. A path among its settings starts from the book's root."""
    defined = studies()
    check_names([study], defined, "study")
    with contextlib.chdir(_files()[_name(defined[study])].parents[2]):
        return list(defined[study].STUDIES[study]())


def sample() -> list[tuple[str, dict[str, Any]]]:
    return [entry for module in _topics() for entry in getattr(module, "SAMPLE", [])]


def claims() -> dict[str, list[Callable[[], Iterable[Any]]]]:
    """For each chapter, the functions that yield its claims."""
    found: dict[str, list[Callable[[], Iterable[Any]]]] = {}
    for module in _topics():
        for chapter, function in getattr(module, "CLAIMS", {}).items():
            found.setdefault(chapter, []).append(function)
    return found


def name_of(thing: Any) -> str:
    """What a record calls a loss, network, augmentation, data set or measure of a study's own.

    The name is the same on every machine, such as `ring.Ring` or `data/flowers`.
    """
    if isinstance(thing, Path):
        book = next((book for book in books() if files.inside(thing, book)), None)
        return (files.real(thing).relative_to(files.real(book)) if book else thing).as_posix()
    if isinstance(thing, partial):
        arguments = [*map(name_of, thing.args)]
        arguments += [f"{name}={name_of(value)}" for name, value in thing.keywords.items()]
        return f"{name_of(thing.func)}({', '.join(arguments)})"
    if hasattr(thing, "__qualname__"):
        name = f"{thing.__module__}.{thing.__qualname__}"
    elif isinstance(thing, Dataset):  # The run's settings and its fingerprint tell data apart.
        name = type(thing).__name__
    else:  # Such as a torchvision transform, which spells out its arguments.
        name = " ".join(repr(thing).split())
    return re.sub(rf"{PACKAGE}\w+\.| at 0x\w+", "", name)
