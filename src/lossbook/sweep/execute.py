"""Executing points, here or on a cluster. A point is bytes in and bytes out: no disk is shared."""

import os
import sys
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

import papermill
from jupyter_client.manager import AsyncKernelManager

from lossbook.core import cache
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.core.files import data_hash
from lossbook.sweep.plan import Point

Files = dict[str, bytes]
ERROR = "error.txt"


class Job(NamedTuple):
    name: str
    point: Point
    notebook: bytes
    code: list[str]


def code_version() -> list[str]:
    """Hashes of the package and its data on disk, which is what a new kernel imports."""
    return [cache.Source("*.py", "*/*.py").digest(), *data_hash("")]


def _execute(job: Job, scratch: Path, out: Path, threads: int) -> None:
    class Kernel(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            if sys.platform != "win32":  # Kernels that start together race for TCP ports.
                self.transport, self.ip = "ipc", str(scratch / "kernel")
            own = {"OMP_NUM_THREADS": str(threads), "TQDM_DISABLE": "1"}
            await super().start_kernel(**options, env=os.environ | own)

    source = scratch / "chapter.ipynb"
    source.write_bytes(job.notebook)
    papermill.execute_notebook(
        source,
        out / "notebook.ipynb",
        job.point | {"out_dir": str(out)},
        progress_bar=False,
        request_save_on_cell_execute=False,
        kernel_manager_class=Kernel,
    )


def run_point(job: Job, threads: int) -> Files:
    """All that the chapter wrote, with its executed notebook, and its traceback if it failed."""

    def check_code() -> None:
        if code_version() != job.code:
            raise InputError("The lossbook that ran this point is not the one that began the sweep")

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        try:
            check_code()
            _execute(job, Path(scratch), out, threads)
            check_code()
        except Exception:  # Whatever it was, it belongs to this point, and the others go on.
            (out / ERROR).write_text(traceback.format_exc(), encoding="utf-8")
        return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


def locally(jobs: Sequence[Job], at_once: int | None) -> Iterator[tuple[Job, Files]]:
    """The work is done in kernels, so threads are enough to wait on them."""
    at_once = min(at_once or cores(), len(jobs))
    threads = max(1, cores() // at_once)
    with ThreadPool(at_once) as pool:
        yield from pool.imap_unordered(lambda job: (job, run_point(job, threads)), jobs)


def on_cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[tuple[Job, Files]]:
    """One point for each worker thread. dask gives a dead worker's points to the others."""
    try:
        import distributed

        client = distributed.Client(scheduler, timeout=10)
    except ImportError:
        raise InputError("--scheduler needs dask: pip install distributed") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a scheduler at {scheduler}: {error}") from None
    with client:
        waiting = {client.submit(run_point, job, 1, pure=False): job for job in jobs}
        for future in distributed.as_completed(list(waiting)):
            try:
                files = future.result()
            except Exception:  # The point has killed several workers, or they lack lossbook.
                files = {ERROR: traceback.format_exc().encode()}
            yield waiting.pop(future), files
            future.release()
