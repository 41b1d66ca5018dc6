"""A chapter's `out_dir`: it holds one run's results, and never loses a file of the user's."""

import hashlib
import itertools
import json
import os
from collections.abc import Collection
from pathlib import Path

from lossbook.core import files
from lossbook.core.errors import InputError

LIST = ".lossbook-outputs.json"  # The name and hash of each file that was written here.


class OutDir:
    """An earlier run's files go at the first write, so a run that fails before it removes nothing.

    `keep` has the paths that this run reads. They are never removed.
    """

    def __init__(self, path: Path, keep: Collection[Path] = ()) -> None:
        self.path = path
        self._keep = {kept.resolve() for kept in keep}
        self._cleared = False
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"out_dir must be a folder that can be made: {error}") from None

    def write(self, name: str, content: bytes) -> None:
        if Path(name).name != name:
            raise InputError(f"A file in out_dir needs a plain name, and {name!r} is a path")
        written, digest = _written(self.path), hashlib.sha256(content).hexdigest()
        path = self.path / name
        ours = written.get(name) if path.resolve() not in self._keep else None
        if os.path.lexists(path) and not _has_hash(path, ours, digest):
            _move_aside(path)
        files.write(path, content)
        written[name] = digest
        if not self._cleared:
            written = self._clear(written, but=name)
            self._cleared = True
        files.write(self.path / LIST, json.dumps(written, indent=1).encode())

    def _clear(self, written: dict[str, str], but: str) -> dict[str, str]:
        """Remove the listed files, or move aside those edited since. Returns the ones that stay."""
        staying = {}
        for path in [path for path in self.path.iterdir() if path.name in written]:
            if path.name == but or path.resolve() in self._keep:
                staying[path.name] = written[path.name]
            elif _has_hash(path, written[path.name]):
                path.unlink()
            else:
                _move_aside(path)
        return staying


def intact(path: Path) -> bool:
    """Whether a file is there just as an `OutDir` wrote it."""
    return _has_hash(path, _written(path.parent).get(path.name))


def _written(folder: Path) -> dict[str, str]:
    """Without a list that can be read, no file counts as ours."""
    try:
        return dict(json.loads((folder / LIST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _has_hash(path: Path, *hashes: str | None) -> bool:
    return path.is_file() and not path.is_symlink() and files.sha256(path) in hashes


def _move_aside(path: Path) -> None:
    """To NAME.old or, if that is taken, to NAME.2.old and so on."""
    endings = itertools.chain([".old"], (f".{number}.old" for number in itertools.count(2)))
    places = (path.with_name(path.name + ending) for ending in endings)
    path.rename(next(place for place in places if not os.path.lexists(place)))
