"""Executing points on this machine. A point is bytes in and bytes out, so no disk is shared."""

import multiprocessing
import shutil
import tempfile
import traceback
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pandas as pd
import papermill

from lossbook.chapter import kernels, outputs
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.sweep.jobs import Job, code_version

Files = dict[str, bytes]
Results = Generator[tuple[Job, Files], None, None]
ERROR, RESULTS = "error.txt", "results.csv"
THREADS = 1  # For each point, however many run at once, since rounding depends on this number.


def _check_code(job: Job) -> None:
    if code_version() != job.code:
        raise InputError("The lossbook that ran this point is not the one that began the sweep")


def _execute(job: Job, manager: type, source: Path, out: Path) -> None:
    _check_code(job)
    source.write_bytes(job.notebook)
    papermill.execute_notebook(
        source,
        out / "notebook.ipynb",
        job.point | {"out_dir": str(out)},
        kernel_name="python3",
        language="python",
        progress_bar=False,
        request_save_on_cell_execute=False,
        kernel_manager_class=manager,
    )
    _check_code(job)
    if not (out / RESULTS).is_file() or pd.read_csv(out / RESULTS).empty:
        raise InputError(f"The chapter left no rows in {RESULTS}. It must call chapter.results.")


def run_point(job: Job, manager: type) -> Files:
    """All that the chapter wrote, with its executed notebook, and its traceback if it failed."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        try:
            _execute(job, manager, Path(scratch, "chapter.ipynb"), out)
        except Exception:  # Whatever it was, it belongs to this point, and the others go on.
            (out / ERROR).write_text(traceback.format_exc(), encoding="utf-8", errors="replace")
        for folder in [path for path in out.iterdir() if path.is_dir()]:
            shutil.make_archive(str(folder), "zip", folder)
        (out / outputs.LIST).unlink(missing_ok=True)
        return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


def _use_gpu(jobs: Sequence[Job]) -> bool:
    names = {job.point.get("device", "cpu") for job in jobs}
    if names == {"cpu"}:
        return False
    from lossbook.core import hardware  # Imports torch.

    return any(hardware.resolve(name).type != "cpu" for name in names)


def locally(jobs: Sequence[Job], at_once: int | None) -> Results:
    """The work is done in kernels, so threads are enough to wait on them."""
    with kernels.manager(THREADS, kernels.SLOW_IMPORTS if len(jobs) > 1 else []) as manager:
        at_once = at_once or (1 if _use_gpu(jobs) else cores())
        with ThreadPool(min(at_once, len(jobs))) as pool:
            results = pool.imap_unordered(lambda job: (job, run_point(job, manager)), jobs)
            left = len(jobs)
            while left:
                with suppress(multiprocessing.TimeoutError):  # Ctrl-C cannot end a wait on Windows.
                    yield results.next(timeout=0.5)
                    left -= 1
