"""A sweep's points: each is named by a hash of all that shapes its rows, and run in a kernel."""

import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Generator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import nbformat
import pandas as pd
from papermill.parameterize import parameterize_notebook

from lossbook.core import cache
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.execute import reuse, runner
from lossbook.sweep.plan import Plan, Point

SKIPPED = "recorded"  # The tag of a cell that shows the same at every point.
ERROR, RESULTS = "error.txt", "results.csv"
THREADS = 1  # For each point, however many run at once, since rounding depends on this number.


class Source(NamedTuple):
    """What all the points of a sweep share."""

    notebook: nbformat.NotebookNode
    path: Path
    root: Path  # Of the book.
    cwd: Path
    passed: list[str]  # The parameters that the sweep sets.
    stamps: reuse.Stamps  # Of the package and of the book's files, as they were at the start.


class Job(NamedTuple):
    name: str
    point: Point
    source: Source
    inputs: dict[Path, reuse.Stamps]  # The files and folders that its parameters name.


Files = dict[str, bytes]
Results = Generator[tuple[Job, Files], None, None]


def jobs_of(plan: Plan) -> list[Job]:
    path, notebook = plan.notebook, runner.read(plan.notebook)
    root = next(folder.parent for folder in path.parents if folder.name == "book")
    notebook.metadata.papermill = {}  # papermill expects this, and tags on every cell.
    notebook.cells = [c for c in notebook.cells if SKIPPED not in c.metadata.setdefault("tags", [])]
    own = reuse.own_files(path, root)
    at_start = reuse.stamps(own + reuse.package_files())
    source = Source(notebook, path, root, Path.cwd(), plan.passed, at_start)
    shared = cache.key(reuse.installation(), reuse.code(notebook), reuse.digest(own, root))
    named = set().union(*plan.inputs)
    stamps = {path: reuse.stamps(reuse.tree(path)) for path in named}
    hashes = {path: reuse.digest(reuse.tree(path), root) for path in named}
    jobs = []
    for point, paths in zip(plan.points, plan.inputs, strict=True):
        name = cache.key(shared, point, [hashes[path] for path in paths])[:16]
        jobs.append(Job(name, point, source, {path: stamps[path] for path in paths}))
    return jobs


def changed(job: Job) -> tuple[set[str], set[str]]:
    """The files changed since the point was named: those it surely depends on, and those it may."""
    before = job.source.stamps.items()
    perhaps = {name for name, _ in before - reuse.stamps(map(Path, job.source.stamps)).items()}
    surely = {name for name in perhaps if name.endswith(".py")}
    for path, stamps in job.inputs.items():
        surely |= {name for name, _ in stamps.items() ^ reuse.stamps(reuse.tree(path)).items()}
    return surely, perhaps


def _execute(job: Job, kernels: runner.Runner, out: Path) -> None:
    notebook, path, root, cwd, passed, _ = job.source
    notebook = deepcopy(notebook)
    parameters = {name: job.point[name] for name in passed} | {"out_dir": str(out)}
    notebook = parameterize_notebook(notebook, parameters, kernel_name="python3", language="python")
    try:
        kernels.execute(notebook, path, root, cwd if cwd.is_dir() else Path.cwd())
    finally:
        nbformat.write(notebook, out / "notebook.ipynb")
    if not (out / RESULTS).is_file() or pd.read_csv(out / RESULTS).empty:
        raise InputError(f"The chapter left no rows in {RESULTS}. It must call chapter.results.")


def run_point(job: Job, kernels: runner.Runner) -> Files:
    """All that the chapter wrote, with its executed notebook, and its traceback if it failed.

    They come back as bytes, so a worker on another machine needs no disk in common.
    """
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        try:
            _execute(job, kernels, out)
        except Exception:  # Whatever it was, it belongs to this point, and the others go on.
            (out / ERROR).write_text(traceback.format_exc(), encoding="utf-8", errors="replace")
        for folder in [path for path in out.iterdir() if path.is_dir()]:
            shutil.make_archive(str(folder), "zip", folder)
        (out / reuse.OUTPUTS).unlink(missing_ok=True)
        return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


def _use_gpu(jobs: Sequence[Job]) -> bool:
    automatic = os.environ.get("LOSSBOOK_DEVICE") or "auto"
    names = {job.point.get("device", "cpu") for job in jobs}
    names = {automatic if name == "auto" else name for name in names} - {"cpu"}
    if names != {"auto"}:
        return bool(names)
    from lossbook.core import hardware  # Imports torch.

    # `auto` tries the GPU first. A process that has done so holds on to the card, and one in
    # exclusive mode would then refuse the points. So the trial is made in another process.
    trial = f"import {hardware.__name__} as h; raise SystemExit(h.resolve('auto').type == 'cpu')"
    has_gpu = hardware.devices() != ["cpu"]
    return has_gpu and subprocess.call([sys.executable, "-P", "-c", trial]) == 0


def locally(jobs: Sequence[Job], at_once: int | None) -> Results:
    with runner.Runner([job.source.notebook for job in jobs[:2]], THREADS) as kernels:
        at_once = at_once or (1 if _use_gpu(jobs) else cores())
        yield from kernels.each(lambda job: run_point(job, kernels), jobs, at_once)
