"""Executing points on a dask cluster."""

import pickle
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from tqdm import tqdm

from lossbook.chapter import kernels
from lossbook.core.errors import InputError
from lossbook.sweep.execute import ERROR, THREADS, Files, Results, run_point
from lossbook.sweep.jobs import Job

PATIENCE = 2  # Seconds between looks for workers.
NO_WORKER = (
    "The cluster has no worker. Waiting: start one with `dask worker {}`, "
    "or stop with Ctrl-C and run the same command later."
)


def _work(job: Job) -> Files:
    with kernels.manager(THREADS) as manager:
        return run_point(job, manager)


def _submit(client: Any, job: Job) -> Any:
    """The scheduler unpickles a task, and needs no lossbook for one that is sealed in bytes."""
    sealed = pickle.dumps(partial(_work, job))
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
            waiting = {_submit(client, job): job for job in jobs}
            while waiting:
                for future in _some_done(client, list(waiting), scheduler):
                    yield waiting.pop(future), _files(future)
                    future.release()
    except (OSError, CancelledError):
        raise InputError(
            f"Lost the scheduler at {scheduler}. Start it, and run the same command to finish."
        ) from None
