"""Work of a build, kept for as long as nothing that it depended on has changed."""

import json
import os
import platform
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

from lossbook.core import cache, files
from lossbook.core.cores import cores
from lossbook.site import reads
from lossbook.site.reads import Read

VARIABLES = ["LOSSBOOK_DEVICE", "CUDA_VISIBLE_DEVICES", "PYTHONPATH"]


def installation() -> str:
    """A hash of what every page depends on: the package, the libraries and the machine."""
    package = [(str(path), files.sha256(path)) for path in sorted(files.PACKAGE.rglob("*.py"))]
    # Only the names, for a page that asks whether a record exists. Its reading is seen anyway.
    data = sorted(map(str, files.data_path("").rglob("[!.]*")))
    libraries = sorted({f"{library.name} {library.version}" for library in distributions()})
    machine = [sys.prefix, sys.version, platform.node(), platform.machine(), cores()]
    variables = [os.environ.get(name) for name in VARIABLES]
    return cache.key(package, data, libraries, machine, variables)


class Kept(NamedTuple):
    key: str  # A hash of what is known before the work.
    reads: list[Read]  # What the work turned out to read.
    seconds: float = 0
    outputs: Any = None

    def is_current(self, key: str) -> bool:
        return key == self.key and reads.unchanged(self.reads)

    def save(self, path: Path) -> None:
        files.write(path, json.dumps(self).encode())


def load(path: Path) -> Kept:
    """What is kept at `path`. If that is absent or damaged, it is never current."""
    try:
        key, noted, seconds, outputs = json.loads(path.read_bytes())
        return Kept(key, [Read(*read) for read in noted], seconds, outputs)
    except (OSError, ValueError, TypeError):
        return Kept("", [reads.UNSEEN])
