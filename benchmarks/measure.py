"""Clocks, memory, and the rows of the report."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil

Row = dict[str, str]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def command(*words: object, status: int = 0) -> Cost:
    """Wall time, and the peak resident memory of the process and its children together."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(list(map(str, words)), stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.2)
        seconds = time.perf_counter() - start
        log.seek(0)
        if process.wait() != status:
            raise RuntimeError(log.read())
        return Cost(seconds, peak / 1e9, log.read())


def python(code: str) -> Cost:
    return command(sys.executable, "-c", code)


@contextlib.contextmanager
def empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, LOSSBOOK_CACHE=folder):
        yield


def row(work: str, measured: str) -> Row:
    return {"work": work, "measured": measured}


def median_milliseconds(work: Callable[[], Any], repeats: int) -> float:
    return 1000 * statistics.median(timed(work)[0] for _ in range(repeats))
