"""From configs to measured runs, through the cache."""

from collections.abc import Iterable
from pathlib import Path

import torch

from lossbook.core import cache, files, hardware
from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick, run_jobs
from lossbook.mnist import runs as mnist_runs
from lossbook.mnist.unseen import data, experiment
from lossbook.mnist.unseen.config import Config
from lossbook.runs import Run

SOURCE = cache.Source("mnist/unseen/*.py")


def train_all(configs: Iterable[Config], cached: bool = True) -> list[Run]:
    """A run for each config, in order. Only those that the cache lacks are trained.

    A loss from outside the package is never cached.
    """
    configs = list(configs)
    ours = _train_ours([config for config in configs if config.cacheable], cached)
    return [Run(c.effective(), ours[c] if c.cacheable else _train_own(c)) for c in configs]


def _train_ours(configs: list[Config], cached: bool) -> dict[Config, Arrays]:
    """Side by side, a core each."""
    results = cache.Results(configs, _entry if cached else None)

    def work(config: Config, tick: Tick) -> None:
        results.compute(config, lambda: experiment.run(config, data.load(), tick))

    for device in {config.device for config in results.missing}:
        jobs = [config for config in results.missing if config.device == device]
        run_jobs(work, jobs, sum(job.steps for job in jobs), 1, hardware.resolve(device))
    return results.found


def _train_own(config: Config) -> Arrays:
    """Alone, as a user's loss may draw from torch's global generator."""
    device = hardware.resolve(config.device)

    def work(config: Config, tick: Tick) -> Arrays:
        with hardware.seeded(config.seed, device):
            return experiment.run(config, data.load(), tick)

    [arrays] = run_jobs(work, [config], config.steps, 1, device)
    return arrays


def _entry(config: Config) -> Path:
    device = hardware.resolve(config.device)
    machine = device.type, hardware.native_bf16(device), torch.__version__
    source = SOURCE.digest(), mnist_runs.SOURCE.digest()
    return cache.entry("unseen", config.effective(), files.data_hash(data.FILE), source, machine)
