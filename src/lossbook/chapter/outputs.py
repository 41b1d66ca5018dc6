"""A chapter's `out_dir`: it holds that chapter's latest results, and loses no one else's file."""

import hashlib
import itertools
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.execute.reuse import OUTPUTS


class Written(NamedTuple):
    digest: str
    chapter: str  # Empty in a sweep's point, and in a list from before chapters were named.


class OutDir:
    """The files of this chapter's earlier run go at the first write, so a failed run removes none.

    Any other file that is in the way is moved aside: another chapter's, the user's, one that was
    edited, and those in `keep`, which this run reads.
    """

    def __init__(self, path: Path, keep: Collection[Path] = (), chapter: str = "") -> None:
        self.path, self._chapter = path, chapter
        self._keep = {files.real(kept) for kept in keep}
        self._cleared = False
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"out_dir must be a folder that can be made: {error}") from None

    def write(self, name: str, content: bytes) -> None:
        if Path(name).name != name:
            raise InputError(f"A file in out_dir needs a plain name, and {name!r} is a path")
        written, path = _written(self.path), self.path / name
        new = Written(hashlib.sha256(content).hexdigest(), self._chapter)
        if _has_hash(path, new.digest):  # It is there already, and stays its first writer's.
            if name not in written or written[name].digest != new.digest:
                written[name] = new
        else:
            if os.path.lexists(path) and not (self._is_ours(path, written) and intact(path)):
                _move_aside(path)
            files.write(path, content)
            written[name] = new
        if not self._cleared:
            self._clear(written, but=name)
        lines = {name: " ".join(entry).rstrip() for name, entry in written.items()}
        files.write(self.path / OUTPUTS, json.dumps(lines, indent=1).encode())

    def _is_ours(self, path: Path, written: dict[str, Written]) -> bool:
        listed = path.name in written and written[path.name].chapter == self._chapter
        return listed and files.real(path) not in self._keep

    def _clear(self, written: dict[str, Written], but: str) -> None:
        """Remove this chapter's earlier files, or move aside those that were edited since."""
        for path in list(self.path.iterdir()):
            if path.name != but and self._is_ours(path, written):
                if _has_hash(path, written.pop(path.name).digest):
                    path.unlink()
                else:
                    _move_aside(path)
        self._cleared = True


def intact(path: Path) -> bool:
    """Whether a file is there just as an `OutDir` wrote it."""
    entry = _written(path.parent).get(path.name)
    return entry is not None and _has_hash(path, entry.digest)


def _written(folder: Path) -> dict[str, Written]:
    """Without a list that can be read, no file counts as ours."""
    try:
        lines = json.loads((folder / OUTPUTS).read_bytes())
        return {name: Written(*line.partition(" ")[::2]) for name, line in lines.items()}
    except (OSError, ValueError, AttributeError):
        return {}


def _has_hash(path: Path, digest: str) -> bool:
    return path.is_file() and not path.is_symlink() and files.sha256(path) == digest


def _move_aside(path: Path) -> None:
    """To NAME.old or, if that is taken, to NAME.2.old and so on."""
    endings = itertools.chain([".old"], (f".{number}.old" for number in itertools.count(2)))
    places = (path.with_name(path.name + ending) for ending in endings)
    path.rename(next(place for place in places if not os.path.lexists(place)))
