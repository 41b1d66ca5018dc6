"""From configs to measured runs, through the cache."""

import copy
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from lossbook.config import MnistConfig, refuse_custom
from lossbook.core import cache, hardware
from lossbook.core.cache import Arrays
from lossbook.core.cores import cores
from lossbook.core.files import data_hash
from lossbook.core.parallel import Tick, run_jobs
from lossbook.mnist import data, measures, training
from lossbook.runs import Run, as_arrays

SOURCE = cache.Source("losses/*.py", "config.py", "mnist/*.py")
MEASURES = [
    "accuracy", "nearest_center_accuracy", "knn_accuracy", "within", "between", "within_between",
    "center_error",
]  # fmt: skip


def train_all(configs: Iterable[MnistConfig], cached: bool = True) -> list[Run]:
    """A run for each config, in order. Only those that the cache lacks are trained."""
    configs = list(configs)
    refuse_custom(configs)
    results = cache.Results(map(_canonical, configs), _entry if cached else None)

    def work(config: MnistConfig, tick: Tick) -> None:
        results.add(config, _train(config, tick))

    for threads in set(map(_threads, results.missing)):
        jobs = [config for config in results.missing if _threads(config) == threads]
        run_jobs(work, jobs, sum(config.steps for config in jobs), threads)
    return [
        Run(c.effective(), results.found[_canonical(c)], shows_centers=bool(_canonical(c).lam))
        for c in configs
    ]


def train_custom(configs: Iterable[MnistConfig], loss: training.Loss, name: str) -> list[Run]:
    """As `train_all`, with your own `loss(features, labels)`. Never cached.

    If `loss` is a module, each run trains a copy of it, so all start from the same weights.
    """

    def work(config: MnistConfig, tick: Tick) -> Run:
        with torch.random.fork_rng():
            torch.manual_seed(config.seed)  # For losses that draw random numbers.
            arrays = _train(config, tick, copy.deepcopy(loss))
        return Run(config.effective() | {"loss": name}, arrays)

    # One at a time, as they share torch's global generator.
    own = [config.replace(loss="custom") for config in configs]
    return [run for c in own for run in run_jobs(work, [c], c.steps, _threads(c))]


def _canonical(config: MnistConfig) -> MnistConfig:
    """Softmax is center loss at λ = 0, so the two share a run."""
    if config.loss == "softmax":
        config = config.replace(loss="center", lam=0.0, alpha=0.5)
    return MnistConfig(**config.effective(), device=config.device)


def _threads(config: MnistConfig) -> int:
    """Small networks are quickest side by side, a core each. LeNets++ fills every core alone."""
    on_cpu = hardware.resolve(config.device).type == "cpu"
    return 1 if config.network == "small" and on_cpu else cores()


def _entry(config: MnistConfig) -> Path:
    device = hardware.resolve(config.device)
    machine = device.type, hardware.native_bf16(device), _threads(config), torch.__version__
    return cache.entry("mnist", config.effective(), data_hash("mnist/"), SOURCE.digest(), machine)


def _train(config: MnistConfig, tick: Tick, custom: training.Loss | None = None) -> Arrays:
    network, objective, arrays = training.fit(config, tick, custom)
    diverged = as_arrays({"status": "diverged"} | dict.fromkeys(MEASURES, math.nan))
    if not np.isfinite(arrays["loss_curve"]).all():
        return diverged
    train, test = data.train_and_test(config)
    x_train, x = (training.features(network, part.images) for part in (train, test))
    if not all(np.abs(part).max() < 1e15 for part in (x_train, x)):  # Squares must be finite too.
        return diverged
    if config.loss == "triplet" and config.normalize:
        x_train, x, arrays["snapshots"] = map(_unit, (x_train, x, arrays["snapshots"]))
    elif config.loss == "triplet" and measures.ran_away(x, config.margin):
        return diverged

    y_train, y = train.labels.numpy(), test.labels.numpy()
    weights = objective.softmax.classifier.weight.detach().cpu().numpy()
    found = measures.neighbour_accuracies(x_train, y_train, x, y) | measures.spread(x, y)
    arrays |= {"train_features": x_train, "train_labels": y_train.astype(np.int8)}
    arrays |= {"test_features": x, "test_labels": y.astype(np.int8)}
    arrays["class_means"] = means = measures.class_means(x_train, y_train)
    if config.loss in ("center", "center_only"):
        arrays["centers"] = centers = arrays["snapshot_centers"][-1]
        found["center_error"] = measures.center_error(centers, means, found["between"])
    accuracy = measures.accuracy(x @ weights.T, y) if config.loss == "center" else math.nan

    tiny = config.margin / 10 if config.loss == "triplet" else 1e-3
    status = "collapsed" if measures.collapsed(x, y, tiny) else "ok"
    return arrays | as_arrays({"status": status, "accuracy": accuracy} | found)


def _unit(features: np.ndarray) -> np.ndarray:
    return torch.nn.functional.normalize(torch.from_numpy(features), dim=-1).numpy()
