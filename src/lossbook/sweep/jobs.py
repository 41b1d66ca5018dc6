"""A point with all that it needs to run, named by a hash of all that shapes its rows."""

import json
import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from lossbook.core import cache, files
from lossbook.images import folders
from lossbook.sweep.plan import Plan, Point

SKIPPED = "recorded"  # The tag of a cell that shows the same at every point.


class Job(NamedTuple):
    name: str
    point: Point
    notebook: bytes
    code: list[str]
    inputs: dict[Path, str]  # The hash of each file and folder that it reads.

    def inputs_changed(self) -> bool:
        return any(content_hash(path) != digest for path, digest in self.inputs.items())


def code_version() -> list[str]:
    """Hashes of the package and its data on disk, which is what a new kernel imports."""
    return [cache.Source("**/*.py").digest(), *files.data_hash("")]


def content_hash(path: Path) -> str:
    """Of a file, or of the names and contents of all that is in a folder."""
    paths = [path]
    if path.is_dir():
        found = folders.scan(path)
        paths = [*found.folders, *found.images, *found.others]
    return cache.key([(str(p), files.sha256(p) if p.is_file() else None) for p in paths])


def _imported(source: str) -> Iterator[Path]:
    """The modules and packages of the working directory that this code imports."""
    statements = re.findall(r"^\s*(?:from|import) ([\w., ]+)", source, re.MULTILINE)
    for name in re.findall(r"(?:^|,) *(\w+)", ",".join(statements)):
        yield from Path().glob(f"{name}.py")
        if Path(name, "__init__.py").is_file():
            yield from Path(name).rglob("*.py")


def _own_modules(cells: list[str]) -> list[Path]:
    """The user's own Python files that these cells import, directly or through one another."""
    found: set[Path] = set()
    waiting = list(cells)
    while waiting:
        new = set(_imported(waiting.pop())) - found
        waiting += [path.read_text(encoding="utf-8", errors="replace") for path in new]
        found |= new
    return sorted(found)


def jobs_of(plan: Plan) -> list[Job]:
    content = json.loads(plan.notebook.read_bytes())
    content["cells"] = [c for c in content["cells"] if SKIPPED not in c["metadata"].get("tags", [])]
    notebook = json.dumps(content).encode()
    cells = ["".join(c["source"]) for c in content["cells"] if c["cell_type"] == "code"]
    code, modules = code_version(), _own_modules(cells)
    shared = cache.key(cells, code, version("torch"), os.environ.get("LOSSBOOK_DEVICE"))
    hashes = {path: content_hash(path) for path in set(modules).union(*plan.inputs)}
    jobs = []
    for point, paths in zip(plan.points, plan.inputs, strict=True):
        inputs = {path: hashes[path] for path in [*modules, *paths]}
        name = cache.key(shared, point, list(inputs.values()))[:16]
        jobs.append(Job(name, point, notebook, code, inputs))
    return jobs
