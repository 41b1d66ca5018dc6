"""From configs to measured runs, through the cache."""

from collections.abc import Iterable
from pathlib import Path

import torch

from lossbook.core import cache, hardware, moments
from lossbook.core.cores import cores
from lossbook.core.jobs import Jobs
from lossbook.mnist import data, experiment
from lossbook.mnist.config import Config
from lossbook.mnist.data import Dataset
from lossbook.mnist.trained import TrainedRun

SOURCE = cache.Source(
    "mnist/*.py",
    "losses/*.py",
    "runs.py",
    "core/evaluation.py",
    "core/moments.py",
    "core/views.py",
    but=["losses/boundary.py", "losses/adversarial.py"],
)


def train_all(configs: Iterable[Config], cached: bool = True) -> list[TrainedRun]:
    """A run for each config, in order. Only those that the cache lacks are trained.

    A loss from outside the package is never cached.
    """
    configs = list(configs)
    datasets = {name: data.load(name) for name in {config.dataset for config in configs}}
    for config in configs:  # Refuse any that cannot run, before the first is trained.
        data.train_and_test(config, datasets[config.dataset])
    jobs = Jobs[Config](
        run=lambda config, tick: experiment.run(config, datasets[config.dataset], tick),
        steps=lambda config: config.steps(len(datasets[config.dataset].train.labels)),
        place=_place,
        entry=lambda config: _entry(config, datasets[config.dataset]),
    )
    results = moments.results(jobs, [_canonical(config) for config in configs], cached)

    runs = []
    for config, arrays in zip(configs, results, strict=True):
        trained = _canonical(config)
        settings = config.effective(len(datasets[config.dataset].train.labels))
        pulled = trained.objective().pulls_to_centers()
        title = config.objective().title()
        runs.append(TrainedRun(settings, arrays, title, pulled, config=trained))
    return runs


def _canonical(config: Config) -> Config:
    """Softmax is center loss at λ = 0, so the two share a run."""
    if config.loss == "softmax":
        return config.replace(loss="center", lam=0.0, alpha=0.5)
    return config


def _place(config: Config) -> tuple[torch.device, int]:
    """The device and the threads. Small networks are quickest side by side, a core each."""
    device = hardware.resolve(config.device)
    return device, 1 if config.network == "small" and device.type == "cpu" else cores()


def _entry(config: Config, dataset: Dataset) -> Path:
    """The data counts by its content, wherever it lies."""
    device, threads = _place(config)
    machine = device.type, hardware.native_bf16(device), threads, torch.__version__
    settings = config.effective(len(dataset.train.labels)) | {"dataset": dataset.digest}
    tested = min(config.images or len(dataset.test.labels), len(dataset.test.labels))
    return cache.entry("mnist", settings, tested, config.replay, SOURCE.digest(), machine)
