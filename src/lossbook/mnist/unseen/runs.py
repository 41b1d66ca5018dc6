"""From configs to measured runs, through the cache."""

from collections.abc import Iterable
from pathlib import Path

import torch

from lossbook.core import cache, files, hardware
from lossbook.core.jobs import Jobs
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
    jobs = Jobs[Config](
        run=lambda config, tick: experiment.run(config, data.load(), tick),
        steps=lambda config: config.steps,
        place=lambda config: (hardware.resolve(config.device), 1),
        entry=_entry,
    )
    results = zip(configs, jobs.results(configs, cached), strict=True)
    return [Run(config.effective(), arrays) for config, arrays in results]


def _entry(config: Config) -> Path:
    device = hardware.resolve(config.device)
    machine = device.type, hardware.native_bf16(device), torch.__version__
    source = SOURCE.digest(), mnist_runs.SOURCE.digest()
    return cache.entry("unseen", config.effective(), files.data_hash(data.FILE), source, machine)
