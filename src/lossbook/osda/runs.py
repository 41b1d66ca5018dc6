"""From configs to scored runs, through the cache. Target labels are used here only, to score."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from lossbook import cache, hardware, losses
from lossbook.cache import Arrays
from lossbook.config import OsdaConfig
from lossbook.errors import InputError
from lossbook.files import data_hash
from lossbook.osda import features, scores, training
from lossbook.parallel import Tick, run_jobs
from lossbook.runs import Run, as_arrays

SOURCE = cache.Source("losses.py", "config.py", "office31.py", "osda/*.py")
MEASURES = ["os", "os_star", "unk", "hos", "false_rejections", "auroc"]


def train_all(configs: Iterable[OsdaConfig], cached: bool = True) -> list[Run]:
    """A run for each config, in order. Only those that the cache lacks are trained."""
    configs = list(configs)
    if any(config.loss == "custom" for config in configs):
        raise InputError("loss='custom' needs its function: call train_custom")
    results = {c: cache.load(_entry(c)) if cached else None for c in configs}
    stacks = _stacks([config for config, arrays in results.items() if arrays is None])

    def work(stack: list[OsdaConfig], tick: Tick) -> None:
        loss = None if stack[0].loss == "source_only" else getattr(losses, stack[0].loss, None)
        for config, arrays in zip(stack, _train(stack, loss, tick), strict=True):
            results[config] = arrays
            if cached:
                cache.save(_entry(config), arrays)

    run_jobs(work, stacks, sum(c.steps for stack in stacks for c in stack), threads=1)
    return [Run(config.effective(), results[config] or {}) for config in configs]


def train_custom(
    configs: Iterable[OsdaConfig], loss: training.BoundaryLoss, name: str
) -> list[Run]:
    """As `train_all`, with your own `loss(z, t)`, which gives a value for each z. Never cached."""
    z = torch.zeros(2, 3)
    if loss(z, 0.5).shape != z.shape:
        raise InputError(f"{name} must return one loss for each z, not their mean or sum")
    configs = [config.replace(loss="custom") for config in configs]
    stacks = _stacks(configs)
    total = sum(config.steps for config in configs)
    trained = run_jobs(lambda stack, tick: _train(stack, loss, tick), stacks, total, threads=1)
    results = dict(zip(sum(stacks, []), sum(trained, []), strict=True))
    return [Run(config.effective() | {"loss": name}, results[config]) for config in configs]


def _entry(config: OsdaConfig) -> Path:
    data = data_hash(f"office31/{config.backbone}.npz")
    device = hardware.resolve(config.device).type
    return cache.entry("osda", config.effective(), data, SOURCE.digest(), device, torch.__version__)


def _stacks(configs: list[OsdaConfig]) -> list[list[OsdaConfig]]:
    """Share out runs that differ only by task and seed, in stacks sized for the device."""
    groups = defaultdict(list)
    for config in sorted(configs, key=lambda config: config.task[-1]):
        groups[config.replace(task="A-W", seed=0)].append(config)
    stacks = []
    for shared, group in groups.items():
        # On a CPU, a stack's weights should stay in the processor's cache.
        most = 10 if hardware.resolve(shared.device).type == "cpu" else 120
        size = math.ceil(len(group) / math.ceil(len(group) / most))
        stacks += [group[start : start + size] for start in range(0, len(group), size)]
    return stacks


def _train(stack: list[OsdaConfig], loss: training.BoundaryLoss | None, tick: Tick) -> list[Arrays]:
    first = stack[0]
    problems, labels = zip(*map(features.problem, stack), strict=True)
    matrix = features.load(first.backbone).features.to(hardware.resolve(first.device))
    outputs = training.adapt(matrix, problems, loss, first.t, first.lambda1, first.steps, tick)
    return [score(*pair, problems[0].known) for pair in zip(outputs, labels, strict=True)]


def score(output: Arrays, labels: np.ndarray, known: int) -> Arrays:
    """A run's output with its status and scores, taken at the last step."""
    if not np.isfinite(output["unknown_score"]).all():
        return output | as_arrays({"status": "diverged"} | dict.fromkeys(MEASURES, math.nan))
    curve = [scores.open_set_scores(labels, row, known) for row in output["predictions"]]
    alike = len(set(output["predictions"][-1])) == 1 < len(set(labels))
    return output | as_arrays(
        {"status": "collapsed" if alike else "ok", "labels": labels}
        | curve[-1]
        | {"auroc": scores.auroc(labels == known, output["unknown_score"])}
        | {f"{name}_curve": [point[name] for point in curve] for name in ("os", "hos")}
    )
