"""Executing points on a dask cluster."""

import pickle
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from tqdm import tqdm

from lossbook.core import cache, files
from lossbook.core.errors import InputError
from lossbook.execute import reuse, runner
from lossbook.sweep.points import ERROR, THREADS, Files, Job, Results, run_point

PATIENCE = 2  # Seconds between looks for workers.
NO_WORKER = (
    "The cluster has no worker. Waiting: start one with `dask worker {}`, "
    "or stop with Ctrl-C and run the same command later."
)


def _package() -> str:
    """A hash of the source and of the list of the data's hashes, wherever they are installed."""
    source = [path for path in reuse.package_files() if path.suffix == ".py"]
    source = [path for path in source if not path.is_relative_to(files.data_path(""))]
    return cache.key(list(map(files.sha256, source)), files.data_hash(""))


def _work(job: Job, package: str) -> Files:
    if _package() != package:
        return {ERROR: b"The worker's lossbook is not the one that began the sweep.\n"}
    with runner.Runner([], THREADS) as kernels:
        return run_point(job, kernels)


def _submit(client: Any, job: Job, package: str) -> Any:
    """The scheduler unpickles a task, and needs no lossbook for one that is sealed in bytes."""
    job = job._replace(source=job.source._replace(stamps={}), inputs={})
    sealed = pickle.dumps(partial(_work, job, package))
    return client.submit(lambda task: pickle.loads(task)(), sealed, pure=False)


def _some_done(client: Any, futures: list[Any], scheduler: str) -> set[Any]:
    """Wait for at least one, and say so if no worker is there to run them."""
    from distributed import wait

    told = False
    while True:
        try:
            return wait(futures, PATIENCE, return_when="FIRST_COMPLETED").done
        except TimeoutError:
            if not told and not client.nthreads():
                tqdm.write(NO_WORKER.format(scheduler), file=sys.stderr)
                told = True


def _files(future: Any) -> Files:
    if future.status == "error":  # The point has killed several workers, or they lack lossbook.
        return {ERROR: "".join(traceback.format_exception(future.exception())).encode()}
    return future.result()


def on_cluster(jobs: Sequence[Job], scheduler: str) -> Results:
    """One point for each worker thread. dask gives a dead worker's points to the others."""
    try:
        import distributed

        client = distributed.Client(scheduler, timeout=10)
    except ImportError:
        raise InputError("--scheduler needs dask: pip install distributed") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a scheduler at {scheduler}: {error}") from None
    try:
        with client:
            package = _package()
            waiting = {_submit(client, job, package): job for job in jobs}
            while waiting:
                for future in _some_done(client, list(waiting), scheduler):
                    yield waiting.pop(future), _files(future)
                    future.release()
    except (OSError, CancelledError):
        raise InputError(
            f"Lost the scheduler at {scheduler}. Start it, and run the same command to finish."
        ) from None
