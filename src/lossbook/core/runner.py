"""From configs to their arrays, for every experiment: through the cache, and on all the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor
from tqdm import tqdm

from lossbook.core import cache, hardware, replay
from lossbook.core.cache import Arrays
from lossbook.core.cores import cores
from lossbook.core.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")
Tick = Callable[[int], object]  # Is told of each further number of steps that are done.

# All the code that training can import.
SOURCE = cache.Source(
    "runs.py", "core/*.py", "losses/*.py", "images/*.py", "mnist/*.py", "osda/*.py"
)


def _singly(configs: list[Any]) -> list[list[Any]]:
    return [[config] for config in configs]


def train_all(
    name: str,
    configs: Sequence[Any],
    train: Callable[[list[Any], Tick], list[Arrays]],
    *,
    key: Callable[[Any], Any],
    steps: Callable[[Any], int],
    cached: bool = True,
    stacks: Callable[[list[Any]], Iterable[list[Any]]] = _singly,
    is_large: Callable[[Any], bool] = lambda config: False,
) -> list[Arrays]:
    """The arrays of each config, in order. Only those that the cache lacks are trained.

    `train(stack, tick)` trains a list of configs at once. It gets one at a time, unless `stacks`
    groups them. `key(config)` is its settings and the hash of its data, as plain values.
    On a CPU, small runs train side by side, a core each, and one that `is_large` has them all.
    """

    def place(config: Any) -> tuple[torch.device, int]:
        device = hardware.resolve(config.device)
        return device, 1 if device.type == "cpu" and not is_large(config) else cores()

    def entry(config: Any, with_replay: bool) -> Path:
        device, threads = place(config)
        machine = device.type, hardware.native_bf16(device), threads, torch.__version__
        return cache.entry(name, key(config), with_replay, source, machine)

    def through_cache(config: Any) -> Path:
        """A cached run with a replay also serves a config that wants none."""
        if cached and hasattr(config, "replay") and entry(config, True).exists():
            config = config.replace(replay=True)
        path = entry(config, getattr(config, "replay", False))
        wanted.setdefault(path, config)
        return path

    def work(stack: list[Any], tick: Tick) -> None:
        paths = [path_of[id(config)] for config in stack]
        results.compute(paths, lambda missing: train([wanted[path] for path in missing], tick))

    def alone(config: Any) -> Arrays:
        """Your own code may draw from the global generators, which threads would share."""
        device, threads = place(config)
        with hardware.seeded(config.seed, device):
            return run_jobs(train, [[config]], steps(config), threads, device)[0][0]

    source = SOURCE.digest()
    wanted: dict[Path, Any] = {}
    paths = [through_cache(config) if config.cacheable else None for config in configs]
    path_of = {id(config): path for path, config in wanted.items()}
    results = cache.Results(wanted, (lambda path: path) if cached else None)
    missing = [wanted[path] for path in results.missing]
    for device, threads in dict.fromkeys(map(place, missing)):
        here = [config for config in missing if place(config) == (device, threads)]
        run_jobs(work, list(stacks(here)), sum(map(steps, here)), threads, device)

    found = []
    for config, path in zip(configs, paths, strict=True):
        arrays = results.found[path] if path else alone(config)
        # No result may depend on what the cache held.
        found.append(arrays if getattr(config, "replay", False) else replay.removed(arrays))
    return found


def run_jobs(
    work: Callable[[Job, Tick], Result],
    jobs: Sequence[Job],
    total: int,
    threads: int,
    device: torch.device = hardware.CPU,
    doing: str = "Training",
) -> list[Result]:
    """`work(job, tick)` for each job, in order. Calls of `tick(n)` add up to `total`.

    Each job gets `threads` of torch's threads, however many jobs there are, as rounding depends
    on that number. Jobs run in Python threads: torch releases the GIL while it computes, and
    threads need no second copy of torch or of the data. `device` is where they compute.
    """
    stopped = threading.Event()
    bar = tqdm(total=total, desc=doing, unit="", leave=False, delay=1, mininterval=1)

    def tick(steps: int) -> None:
        if stopped.is_set():
            raise CancelledError
        bar.update(steps)

    workers = max(1, cores() // threads)
    pool, beside = ThreadPoolExecutor(workers), ThreadPoolExecutor(workers)
    # The odd ones out share the cores with the first jobs. At the end, they would leave some idle.
    odd = len(jobs) % workers
    with bar, _repeatable(threads, device), pool, beside:
        try:
            started = [beside.submit(work, job, tick) for job in jobs[:odd]]
            started += [pool.submit(work, job, tick) for job in jobs[odd:]]
            return [job.result() for job in started]
        finally:
            stopped.set()  # After Ctrl-C, the jobs under way end at their next step.
            pool.shutdown(cancel_futures=True)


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


def check_all_trained(loss: Tensor, trained: Iterable[Tensor]) -> None:
    """Refuse a loss that sends a gradient to a weight which the optimiser does not have."""
    known = set(map(id, trained))
    seen, waiting = set(), [loss.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
        weight = getattr(node, "variable", None)  # Only the graph's leaves have one.
        if weight is not None and id(weight) not in known:
            raise InputError(
                f"A weight of shape {tuple(weight.shape)} gets a gradient, and would never be "
                "trained. Make it an attribute of the network or of an Objective: a module, an "
                "nn.Parameter, or an nn.ModuleList in place of a list. If it is meant to stay as "
                "it is, call requires_grad_(False) on it."
            )
