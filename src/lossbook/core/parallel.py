"""Running independent pieces of training side by side, under one progress bar."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from tqdm import tqdm

from lossbook.core.cores import cores
from lossbook.core.hardware import CPU

Job = TypeVar("Job")
Result = TypeVar("Result")
Tick = Callable[[int], object]


def run_jobs(
    work: Callable[[Job, Tick], Result],
    jobs: Sequence[Job],
    total: int,
    threads: int,
    device: torch.device = CPU,
) -> list[Result]:
    """`work(job, tick)` for each job, in order. Calls of `tick(n)` add up to `total`.

    Each job gets `threads` of torch's threads, however many jobs there are, as rounding depends
    on that number. Jobs run in Python threads: torch releases the GIL while it computes, and
    threads need no second copy of torch or of the data. `device` is where they compute.
    """
    stopped = threading.Event()
    bar = tqdm(total=total, desc="Training", unit="step", leave=False, delay=1, mininterval=1)

    def tick(steps: int) -> None:
        if stopped.is_set():
            raise CancelledError
        bar.update(steps)

    workers = max(1, cores() // threads)
    with bar, _repeatable(threads, device), ThreadPoolExecutor(workers) as pool:
        try:
            return list(pool.map(lambda job: work(job, tick), jobs))
        finally:
            stopped.set()  # After Ctrl-C, the jobs under way end at their next step.


@contextmanager
def _repeatable(threads: int, device: torch.device) -> Iterator[None]:
    """Fix the order of sums for a while. By default, CUDA sums in any order."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    switch = device.type == "cuda" and not torch.are_deterministic_algorithms_enabled()
    if switch:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        if switch:
            torch.use_deterministic_algorithms(False)
