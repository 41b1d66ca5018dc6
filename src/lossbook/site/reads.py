"""Noting what this process reads, to tell later whether any of it has changed.

Python announces each file that it opens and each folder that it lists (see `sys.addaudithook`),
so nothing here needs to know of data, records, pictures or a reader's own modules.
"""

import json
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from lossbook.core import cache, files

ABSENT = "absent"
# Libraries count by their versions, and a cached run by the inputs that its name is a hash of.
CACHE_ENTRY = re.compile(r"\.?[0-9a-f]{32}\.")
LIBRARIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
SYSTEM = ["/proc", "/sys"]
READS_ONLY_CODE = "lossbook.chapter.notebooks"  # It opens chapters, but not for their prose.


class Read(NamedTuple):
    kind: str  # A key of STATES.
    name: str
    state: str


def _content(path: str) -> str:
    return files.sha256(Path(path)) if os.path.isfile(path) else str(os.stat(path).st_mode)


def _listing(path: str) -> str:
    """Less what editors and Python leave there."""
    return cache.key(sorted(n for n in os.listdir(path) if not n.startswith((".", "__pycache__"))))


def _code(path: str) -> str:
    cells = json.loads(Path(path).read_bytes())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    return cache.key([("".join(cell["source"]), cell["metadata"].get("tags")) for cell in code])


STATES: dict[str, Callable[[str], str]] = {
    "file": _content,
    "folder": _listing,
    "code": _code,
    "variable": lambda name: cache.key(os.environ.get(name)),
}
# Stands for reading that cannot be seen, such as another process's. It never counts as unchanged.
UNSEEN = Read("variable", "", "unseen")


def look(kind: str, name: str | Path) -> Read:
    """The state of something now."""
    try:
        return Read(kind, str(name), STATES[kind](str(name)))
    except (OSError, ValueError, KeyError):
        return Read(kind, str(name), ABSENT)


def unchanged(reads: Iterable[Read]) -> bool:
    return all(look(read.kind, read.name) == read for read in reads)


def announce(reads: Iterable[Read]) -> None:
    """Tell this process's watcher, if it has one, of what another process read for it."""
    sys.audit("lossbook.reads", reads)


def tree(path: Path) -> list[tuple[str, str]]:
    """The kind and name of a file, or of a folder and all that it holds."""
    found, visited = [("file", str(path))], set()
    for folder, inner, names in os.walk(path, followlinks=True):
        found.append(("folder", folder))
        if os.path.realpath(folder) in visited:  # Links can go round in a circle.
            inner.clear()
        visited.add(os.path.realpath(folder))
        found += [("file", os.path.join(folder, name)) for name in names if name[0] != "."]
    return found


class Watcher:
    """Notes each read from now on, in the state that it has at that moment."""

    def __init__(self, *ignored: Path) -> None:
        folders = [*LIBRARIES, *SYSTEM, *map(str, ignored)]
        self._cache = cache.folder()
        self._ignored = tuple(os.path.join(folder, "") for folder in folders)
        self._noted: dict[tuple[str, str], Read | None] = {}  # None: to be looked at in the end.
        self._announced: set[Read] = set()
        self._watching = True
        sys.addaudithook(self._hear)

    def note(self, kind: str, name: str) -> None:
        if (kind, name) not in self._noted:
            self._noted[kind, name] = None  # Looking opens the file, which leads back here.
            self._noted[kind, name] = look(kind, name)

    def finish(self) -> list[Read]:
        self._watching = False
        own = {read or look(*what) for what, read in list(self._noted.items())}
        return sorted(own | self._announced)

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "lossbook.reads":
            self._announced.update(details[0])
        elif event == "tempfile.mkdtemp":
            self._ignored += (os.path.join(os.fsdecode(details[0]), ""),)
        elif event == "open" and (path := self._watched(details[0])):
            self._opened(path, replaced=bool(details[2] & (os.O_TRUNC | os.O_EXCL)))
        elif event in ("os.listdir", "os.scandir") and (path := self._watched(details[0] or ".")):
            self.note("folder", path)

    def _watched(self, target: Any) -> str | None:
        """The absolute path of `target`, unless it is of no interest."""
        if not self._watching or isinstance(target, int):
            return None
        path = Path(os.fsdecode(target)).absolute()
        if CACHE_ENTRY.match(path.name) and path.is_relative_to(self._cache):
            return None
        if os.path.join(path, "").startswith(self._ignored):
            # An installed package keeps its data among the libraries.
            return str(path) if path.is_relative_to(files.PACKAGE) else None
        return str(path)

    def _opened(self, path: str, replaced: bool) -> None:
        before = self._noted.get(("file", path))
        if replaced:
            if before is None or before.state == ABSENT:  # An output, and not an input.
                self._noted["file", path] = None
        elif path.endswith(".pyc") and "__pycache__" in path:
            folder, name = Path(path).parents[1], Path(path).name.partition(".")[0]
            self.note("file", str(folder / f"{name}.py"))
        elif path.endswith(".ipynb") and READS_ONLY_CODE in _callers():
            self.note("code", path)
        else:
            self.note("file", path)


def _callers() -> set[str]:
    """The modules that have a call under way."""
    return {frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None)}
