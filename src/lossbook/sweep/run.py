"""A whole sweep: run the points that are not finished, then write the summaries."""

import json
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout
from tqdm import tqdm

from lossbook.chapter import notebooks
from lossbook.core import cache, files, tables
from lossbook.core.errors import InputError
from lossbook.images.folders import find_images
from lossbook.sweep import execute, report
from lossbook.sweep.execute import ERROR, Job
from lossbook.sweep.folder import REPORT, RESULTS, Folder
from lossbook.sweep.plan import Plan

# A list parameter gives several rows, each of which has one of its values in this column.
COLUMN = {
    "seeds": "seed", "lams": "lam", "tasks": "task", "losses": "loss", "ts": "t",
    "lambda1s": "lambda1",
}  # fmt: skip


def _content(path: Path) -> list[tuple[str, str]]:
    return [(str(p), files.sha256(p)) for p in (find_images(path) if path.is_dir() else [path])]


def jobs_of(plan: Plan) -> list[Job]:
    """A point is named by a hash of all that shapes its rows, so old rows never pass for new."""
    notebook = notebooks.chapter_path(plan.chapter).read_bytes()
    cells = [
        "".join(c["source"]) for c in json.loads(notebook)["cells"] if c["cell_type"] == "code"
    ]
    code = execute.code_version()
    shared = cache.key(cells, code, version("torch"))
    read = [[p[k] for k in ("source", "target", "weights") if p.get(k)] for p in plan.points]
    inputs = {path: cache.key(_content(Path(path))) for path in set().union(*read)}
    return [
        Job(cache.key(shared, point, [inputs[path] for path in paths])[:16], point, notebook, code)
        for point, paths in zip(plan.points, read, strict=True)
    ]


def _table(folder: Folder, jobs: list[Job], swept: list[str]) -> pd.DataFrame:
    parts = []
    for job in jobs:
        rows = folder.rows(job)
        for name in swept:
            if name in COLUMN or (value := tables.cell(job.point[name])) is None:
                continue
            # Rows lack the settings that had no effect on them, as source_only lacks `t`.
            if name not in rows:
                rows.insert(0, name, value)
            rows[name] = rows[name].fillna(value)
        rows.insert(0, "point", job.name)
        parts.append(rows)
    if not parts:
        return pd.DataFrame(columns=["point"])
    table = pd.concat(parts, ignore_index=True)
    settings = dict.fromkeys(name for rows in parts for name in rows.loc[:, :"status"].columns[:-1])  # type: ignore[misc]
    return table[[*settings, *table.columns.drop(list(settings))]]


def sweep(plan: Plan, out: Path, at_once: int | None, scheduler: str | None) -> list[Path]:
    """Returns the traceback files of the points that failed."""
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
            results = (
                execute.on_cluster(todo, scheduler) if scheduler else execute.locally(todo, at_once)
            )
            for job, written in tqdm(results, total=len(todo), unit="point"):
                folder.store(job, written)

        failed = [folder.point(job) / ERROR for job in todo if not folder.finished(job)]
        table = _table(folder, [job for job in jobs if folder.finished(job)], plan.swept)
        folder.publish(RESULTS, tables.csv(table))
        columns = [c for name in plan.swept if (c := COLUMN.get(name, name)) in table]
        names = [str(path.relative_to(out)) for path in failed]
        folder.publish(REPORT, report.page(plan.chapter, table, columns, names).encode())
        return failed
