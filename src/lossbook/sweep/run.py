"""A whole sweep: run the points that are not finished, then write the summaries."""

import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout
from tqdm import tqdm

from lossbook import stats
from lossbook.chapter.parameters import singular
from lossbook.core import files, tables
from lossbook.core.errors import InputError
from lossbook.sweep import cluster, points
from lossbook.sweep.folder import REPORT, Folder
from lossbook.sweep.plan import Plan
from lossbook.sweep.points import ERROR, RESULTS, Job, jobs_of

CHANGED = "{} changed while the sweep ran."


def _column(name: str, rows: pd.DataFrame) -> str:
    """A list parameter gives several rows, each with one of its values under its singular."""
    return singular(name) if name not in rows and singular(name) in rows else name


def _rows(folder: Folder, job: Job, names: list[str]) -> pd.DataFrame:
    """A point's rows, with its name and a column for each of these parameters."""
    rows = folder.rows(job)
    for name in reversed(names):
        value = math.nan if job.point[name] is None else tables.joined(job.point[name])
        if _column(name, rows) not in rows:
            rows.insert(0, name, [value] * len(rows))
        elif name in rows:  # Rows lack the settings that had no effect on them.
            rows[name] = [value if pd.isna(cell) else cell for cell in rows[name]]
    rows.insert(0, "point", job.name)
    return rows


def _table(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all points, with the settings of any of them before `status`."""
    if not parts:
        return pd.DataFrame(columns=["point"])
    table = pd.concat(parts, ignore_index=True)
    settings = [name for rows in parts if "status" in rows for name in stats.settings(rows)]
    return table[list(dict.fromkeys(["point", *settings, *table]))]


def _baselines(plan: Plan, jobs: list[Job]) -> Iterator[tuple[str, str]]:
    """Each point's name, with that of the point it is compared with. Seeds are paired already."""
    values = {name: value for name, value in plan.baseline.items() if singular(name) != "seed"}
    names = {str(job.point): job.name for job in jobs}
    for job in jobs:
        if (baseline := names[str(job.point | values)]) != job.name:
            yield job.name, baseline


def _summarise(plan: Plan, folder: Folder, jobs: list[Job]) -> list[Path]:
    from lossbook.sweep import report  # Slow to import, and the points need not wait for it.

    finished = {job.name: job for job in jobs if folder.has_rows(job)}
    failed = [folder.point(job) / ERROR for job in jobs if job.name not in finished]
    table = _table([_rows(folder, job, plan.swept + plan.own) for job in finished.values()])
    folder.publish(RESULTS, tables.csv(table))
    page = report.page(
        plan.notebook.stem,
        table,
        swept=[_column(name, table) for name in plan.swept],
        failed=[path.relative_to(folder.path).as_posix() for path in failed],
        baseline=plan.baseline,
        baselines=dict(_baselines(plan, jobs)),
    )
    folder.publish(REPORT, page.encode(errors="backslashreplace"))
    return failed


def _run(folder: Folder, jobs: list[Job], at_once: int | None, scheduler: str | None) -> None:
    results = cluster.on_cluster(jobs, scheduler) if scheduler else points.locally(jobs, at_once)
    doubtful: set[str] = set()
    with closing(results):
        for job, written in tqdm(results, total=len(jobs), unit="point"):
            surely, perhaps = points.changed(job)
            if surely:
                written[ERROR] = f"{CHANGED.format(min(surely))} Run it again.\n".encode()
            folder.store(job, written, reusable=not perhaps)
            doubtful |= perhaps
    if doubtful:  # It may well be a log, or a file that the chapter itself writes.
        print(
            f"Note: {CHANGED.format(min(doubtful))} As the chapter may read any file of its book, "
            "the next sweep will run these points again."
        )


def sweep(plan: Plan, out: Path, at_once: int | None, scheduler: str | None) -> list[Path]:
    """Returns the traceback files of the points that failed."""
    for path in set().union(*plan.inputs):
        if files.inside(out, path):
            raise InputError(f"--out must be outside {path}, which the points read")
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / ".lossbook.lock", blocking=False).acquire()
    except Timeout:
        raise InputError(f"Another sweep is writing to {out}") from None
    except OSError as error:
        raise InputError(f"--out must be a folder that can be written: {error}") from None
    with lock:
        folder, jobs = Folder(out), jobs_of(plan)
        todo = [job for job in jobs if not folder.finished(job)]
        print(f"{len(jobs)} points: {len(jobs) - len(todo)} finished, {len(todo)} to run")
        if todo:
            _run(folder, todo, at_once, scheduler)
        return _summarise(plan, folder, jobs)
