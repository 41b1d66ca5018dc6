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


def duration(seconds: float) -> str:
    """To two digits, or to the second: a repeat agrees no further."""
    number, unit = (1000 * seconds, "ms") if seconds < 0.1 else (seconds, "s")
    return f"{_rounded(number)} {unit}"


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def race(work: str, ours: float, theirs: float) -> Row:
    """The row of two times, in seconds."""
    times = {"Ours": duration(ours), "Baseline": duration(theirs)}
    return {"Work": work, **times, "Ratio": f"{_rounded(theirs / ours)}×"}


def in_turns(ours: Callable[[], Any], theirs: Callable[[], Any], turns: int) -> list[float]:
    """The median seconds of each. They alternate, so that a busy moment slows both."""

    def warm(work: Callable[[], Any]) -> float:
        work()  # The other side has just emptied the processor's caches.
        return timed(work)[0]

    times = [[warm(ours), warm(theirs)] for _ in range(turns)]
    return [statistics.median(side) for side in zip(*times, strict=True)]
