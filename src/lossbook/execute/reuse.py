"""The one rule for reusing a page's outputs or a sweep's point: all its inputs are unchanged.

Nothing watches what a notebook reads. `known.json` lists the code of the book's own pages and
studies, which a test shows to read only the package, the book's data and the paths among their
parameters. Any other notebook may read anything. So a build executes it every time, and a sweep,
which has to be able to resume, counts the files of the book's whole folder.
"""

import ast
import json
import os
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from lossbook.core import cache, files

KNOWN = Path(__file__).with_name("known.json")  # `make sync` writes it.
SURVEYS = {"index", "report", "evidence"}  # These pages load every study, a reader's own too.
PARAMETERS = {"parameters", "injected-parameters"}  # The tags of the cell, and of papermill's.
LITTER = [".DS_Store", ".*.sw?", ".#*", "*~", ".*.tmp", "*.pyc", ".lossbook*"]  # Of tools.
OUTPUTS = ".lossbook-outputs.json"  # Each file in an `out_dir`: its hash, a space, its chapter.
SWEEP = ["sweep.json", "results.csv", "report.html", "points"]

Notebook = Any  # As nbformat or json reads it.
Stamps = dict[str, tuple[int, int, int]]


def code(notebook: Notebook) -> list[tuple[str, list[str]]]:
    """The text and the tags of each code cell."""
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    return [("".join(cell["source"]), cell["metadata"].get("tags", [])) for cell in cells]


def literals(source: str, tags: list[str]) -> list[Any] | None:
    """What a parameters cell assigns, if it does nothing but assign literals."""
    with suppress(SyntaxError, ValueError, TypeError):
        lines = ast.parse(source).body
        if PARAMETERS.intersection(tags) and all(isinstance(line, ast.Assign) for line in lines):
            return [ast.literal_eval(line.value) for line in lines]  # type: ignore[attr-defined]
    return None


def listed_hash(path: Path) -> str:
    """A study's or a page's entry in the list. A page's prose and parameters' values may differ."""
    if path.suffix == ".py":
        return cache.key(path.read_text(encoding="utf-8"))
    cells = code(json.loads(path.read_bytes()))
    return cache.key([source for source, tags in cells if literals(source, tags) is None])


def hides_a_library(folders: list[Path]) -> bool:
    """Whether a notebook that can import from `folders` would get other libraries than usual."""
    elsewhere = [entry for entry in sys.path if Path(entry).absolute() not in folders]
    modules = pkgutil.iter_modules(map(str, folders))
    hidden = any(PathFinder.find_spec(module.name, elsewhere) for module in modules)
    return hidden or any((folder / "matplotlibrc").exists() for folder in folders)


def other_chapters(path: Path, root: Path) -> list[Path]:
    """The notebooks whose code this page reads. Only the manual's list of parameters reads any."""
    is_the_list = path == root / "book/manual/parameters.ipynb"
    return [file for file in tree(root / "book") if file.suffix == ".ipynb"] if is_the_list else []


def is_known(path: Path, root: Path) -> bool:
    """Whether the notebook, and all the book's code that it could load, is as listed."""
    listed = {root / name: digest for name, digest in json.loads(KNOWN.read_bytes()).items()}
    studies = [s for s in root.glob("book/studies/*.py") if s in listed or path.stem in SURVEYS]
    loaded = [path, *studies, *other_chapters(path, root)]
    unedited = all(file in listed and listed[file] == listed_hash(file) for file in loaded)
    return unedited and not hides_a_library([path.parent, root])


def named_paths(notebook: Notebook, folders: Iterable[Path]) -> list[Path]:
    """Each text among the parameters, as a path from each of `folders`. Most do not exist."""
    values = [value for cell in code(notebook) for value in literals(*cell) or []]
    texts = [item for v in values for item in (v if isinstance(v, list | tuple) else [v])]
    # Text such as `/` or `.` is more likely a separator than a folder to read.
    texts = [text for text in texts if isinstance(text, str) and text.strip("./\\")]
    return [folder / os.path.expanduser(text) for folder in folders for text in texts]


def tree(*paths: Path) -> Iterator[Path]:
    """These files and folders, with all that they hold."""
    for path in paths:
        if os.path.exists(path):
            yield path
        for folder, names in _walk(path):
            yield from (folder / name for name in names)


def book_files(root: Path) -> Iterator[Path]:
    """The files of a book's folder, less its outputs, logs, builds, caches and environments."""
    for folder, names in _walk(root):
        left_out = {"_build", *(SWEEP if "sweep.json" in names else [])}
        left_out.update(name for name in names if name.endswith((".log", ".out")))
        with suppress(OSError, ValueError, TypeError):
            left_out.update(json.loads((folder / OUTPUTS).read_bytes()))
        names[:] = [name for name in names if name not in left_out and not _is_tool(folder / name)]
        yield from filter(_is_readable, (folder / name for name in names))


def _is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _is_tool(path: Path) -> bool:
    """Whether it is the run cache, or a virtual or a conda environment."""
    marks = [path / "pyvenv.cfg", path / "conda-meta"]
    return path.is_dir() and (any(map(os.path.exists, marks)) or path.resolve() == cache.folder())


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its names, less litter. A name that the caller removes is not entered."""
    visited = set()  # Links can go round in a circle.
    for folder, inner, names in os.walk(top, followlinks=True):
        inner[:] = [name for name in inner if not name.startswith((".", "__pycache__"))]
        names = sorted(inner + [name for name in names if not any(map(Path(name).match, LITTER))])
        if os.path.realpath(folder) in visited:
            names = []
        visited.add(os.path.realpath(folder))
        yield Path(folder), names
        inner[:] = sorted(set(inner).intersection(names))


def package_files() -> list[Path]:
    """The package and its data, less the prose. An installed one holds a copy of the book too."""
    source = [
        path for path in tree(files.PACKAGE) if not path.is_relative_to(files.PACKAGE / "bundle")
    ]
    return source + [path for path in tree(files.data_path("")) if path.suffix != ".md"]


def own_files(path: Path, root: Path) -> list[Path]:
    """What the notebook at `path` may read, besides the package and its parameters' paths."""
    if is_known(path, root):
        studies = [name for name in json.loads(KNOWN.read_bytes()) if name.endswith(".py")]
        return list(tree(root / "data" / "recorded", *(root / name for name in studies)))
    contents = root / "_toc.yml"
    words = contents.read_text(encoding="utf-8").split() if contents.is_file() else []
    pages = {path, *((root / word).with_suffix(".ipynb") for word in words if "/" in word[:-1])}

    def is_page(file: Path) -> bool:
        paired = file.with_suffix(".ipynb")
        is_script = file.suffix == ".py" and paired in pages and paired.exists()
        is_prose = file.suffix == ".md" and file.is_relative_to(root / "book")
        return file == paired or is_script or is_prose or file in (contents, root / "_config.yml")

    def is_sweep_file(file: Path) -> bool:
        text = file.read_bytes() if file.suffix in (".yml", ".yaml", ".json") else b""
        return len(set(re.findall(rb"\b(chapter|grid)\W? *:", text))) == 2

    importable = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    modules = [file for entry in importable for file in book_files(Path(entry).absolute())]
    own = [file for file in book_files(root) if not is_page(file) and not is_sweep_file(file)]
    return own + [file for file in modules if file.suffix == ".py" and not is_page(file)]


def digest(paths: Iterable[Path], root: Path) -> str:
    """A hash of these files' names and contents, which stays the same if `root` is moved."""
    hashes = [(str(p).removeprefix(str(root)), _is_readable(p) and files.sha256(p)) for p in paths]
    return cache.key(hashes)


def stamps(paths: Iterable[Path]) -> Stamps:
    """Sizes and dates. Far quicker than `digest`, but they also change with a mere touch."""
    found = {str(path): path.stat() for path in paths if os.path.isfile(path)}
    return {name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found.items()}


def environment() -> list[Any]:
    """The versions of Python and of every library, and the device that was asked for."""
    described = (library.metadata for library in distributions())  # Each access parses a file.
    libraries = sorted({f"{library['Name']} {library['Version']}" for library in described})
    return [sys.version, libraries, os.environ.get("LOSSBOOK_DEVICE")]


def installation() -> str:
    """A hash of what every notebook depends on."""
    return cache.key(environment(), digest(package_files(), files.ROOT))
