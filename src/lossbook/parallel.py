"""Running independent pieces of training side by side, under one progress bar."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

import torch
from tqdm import tqdm

from lossbook.cores import cores

Job = TypeVar("Job")
Result = TypeVar("Result")
Tick = Callable[[int], object]


def run_jobs(
    work: Callable[[Job, Tick], Result], jobs: Sequence[Job], total: int, threads: int
) -> list[Result]:
    """`work(job, tick)` for each job, in order. Calls of `tick(n)` add up to `total`.

    Each job gets `threads` of torch's threads, however many jobs there are, as rounding depends
    on that number. Jobs run in Python threads: torch releases the GIL while it computes, and
    threads need no second copy of torch or of the data.
    """
    stopped = threading.Event()
    bar = tqdm(total=total, desc="Training", unit="step", leave=False, delay=1, mininterval=1)

    def tick(steps: int) -> None:
        if stopped.is_set():
            raise CancelledError
        bar.update(steps)

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    with bar, ThreadPoolExecutor(max(1, cores() // threads)) as pool:
        try:
            return list(pool.map(lambda job: work(job, tick), jobs))
        finally:
            stopped.set()  # After Ctrl-C, the jobs under way end at their next step.
            torch.set_num_threads(before)
