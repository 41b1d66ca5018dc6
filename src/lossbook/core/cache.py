"""Arrays kept on disk under a hash of everything that they depend on."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from lossbook.core import files
from lossbook.core.errors import InputError

Arrays = dict[str, np.ndarray]
Key = TypeVar("Key")
ELSEWHERE = "set LOSSBOOK_CACHE to another folder"


def folder() -> Path:
    default = user_cache_path("lossbook") if files.INSTALLED else files.ROOT / ".lossbook_cache"
    return Path(os.environ.get("LOSSBOOK_CACHE") or default).expanduser().resolve()


def key(*inputs: Any) -> str:
    """A hash of plain JSON values."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]


def entry(kind: str, *inputs: Any) -> Path:
    """The file for the result of `inputs`."""
    return folder() / kind / f"{key(*inputs)}.npz"


def save(path: Path, arrays: Mapping[str, Any]) -> None:
    """An npz, then its hash. A zip file's own checksums leave out its headers."""
    content = files.npz_bytes(arrays)
    files.write(path, content + hashlib.sha256(content).digest(), ELSEWHERE)


def load(path: Path) -> Arrays | None:
    """The saved arrays, or None where the file is absent or damaged."""
    try:
        saved = path.read_bytes()
    except OSError:
        return None
    content, digest = saved[:-32], saved[-32:]
    if hashlib.sha256(content).digest() != digest:
        return None
    return dict(np.load(io.BytesIO(content)))


class Results(Generic[Key]):
    """What the cache holds for some keys, and what it lacks. With no `entry`, it is bypassed."""

    def __init__(self, keys: Iterable[Key], entry: Callable[[Key], Path] | None) -> None:
        self._entry = entry
        stored = {key: load(entry(key)) if entry else None for key in keys}
        self.found = {key: arrays for key, arrays in stored.items() if arrays}
        self.missing = [key for key in stored if key not in self.found]
        if entry and self.missing:
            files.check_writable(entry(self.missing[0]).parent, ELSEWHERE)

    def compute(self, keys: Sequence[Key], work: Callable[[list[Key]], list[Arrays]]) -> None:
        """Add `work(keys)`. If another process is at any of them, wait and take its result."""
        with ExitStack() as locks:
            for key in sorted(keys, key=str):  # In one order, so that no two wait on each other.
                if self._entry:
                    locks.enter_context(FileLock(self._entry(key).with_suffix(".lock")))
                    if arrays := load(self._entry(key)):
                        self.found[key] = arrays
            if missing := [key for key in keys if key not in self.found]:
                for key, arrays in zip(missing, work(missing), strict=True):
                    self.add(key, arrays)

    def add(self, key: Key, arrays: Arrays) -> None:
        """Saved at once, so that an interruption loses only the work under way."""
        self.found[key] = arrays
        if self._entry:
            save(self._entry(key), arrays)


class Source:
    """The source files that a result depends on, as they were when Python imported them."""

    def __init__(self, *patterns: str) -> None:
        self.patterns = patterns
        self._imported = self._on_disk()

    def _on_disk(self) -> str:
        digest = hashlib.sha256()
        for pattern in self.patterns:
            for path in sorted(files.PACKAGE.glob(pattern)):
                digest.update(path.read_bytes())
        return digest.hexdigest()

    def digest(self) -> str:
        """Their hash. After an edit, the code in memory is not the code on disk: refuse both."""
        if self._on_disk() != self._imported:
            raise InputError(
                "lossbook's source has changed since it was imported. "
                "Restart the kernel, so that the edit takes effect."
            )
        return self._imported
