"""From configs to scored runs, through the cache. Target labels are used here only, to score."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from lossbook import losses
from lossbook.config import OsdaConfig, refuse_custom
from lossbook.core import cache, hardware
from lossbook.core.cache import Arrays
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.core.files import data_hash
from lossbook.core.parallel import Tick, run_jobs
from lossbook.osda import features, recipe, scores, training
from lossbook.osda.training import BoundaryLoss
from lossbook.runs import Run, as_arrays

SOURCE = cache.Source("losses/*.py", "config.py", "osda/*.py")
MEASURES = ["os", "os_star", "unk", "hos", "false_rejections", "auroc"]


def train_all(configs: Iterable[OsdaConfig], cached: bool = True) -> list[Run]:
    """A run for each config, in order. Only those that the cache lacks are trained."""
    configs = list(configs)
    refuse_custom(configs)
    results = cache.Results(configs, _entry if cached else None)
    _train_missing(results)
    return [Run(config.effective(), results.found[config]) for config in configs]


def train_custom(configs: Iterable[OsdaConfig], loss: BoundaryLoss, name: str) -> list[Run]:
    """As `train_all`, with your own `loss(z, t)`, which gives a value for each z. Never cached."""
    z = torch.zeros(2, 3)
    if loss(z, 0.5).shape != z.shape:
        raise InputError(f"{name} must return one loss for each z, not their mean or sum")
    configs = [config.replace(loss="custom") for config in configs]
    results = cache.Results(configs, None)
    _train_missing(results, loss)
    return [Run(config.effective() | {"loss": name}, results.found[config]) for config in configs]


def train_on(
    matrix: np.ndarray, source_labels: np.ndarray, labels: np.ndarray | None, config: OsdaConfig
) -> Run:
    """Adapt to your own features: the rows of `matrix` are the source's, then the target's.

    `labels` are the target's, if you have them, and only score. Never cached.
    """
    source, target = torch.arange(len(matrix)).tensor_split([len(source_labels)])
    problem = features.Problem(source, torch.from_numpy(source_labels), target, config.seed)
    work = partial(_solve, torch.from_numpy(matrix).float(), [problem])
    [[output]] = run_jobs(work, [config], config.steps, threads=cores())
    office_only = ("task", "backbone", "split", "variant")
    settings = {k: v for k, v in config.effective().items() if k not in office_only}
    return Run(settings, score(output, labels, problem.known))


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
        on_cpu = 5 if shared.backbone == "resnet50" else 10
        most = on_cpu if hardware.resolve(shared.device).type == "cpu" else 120
        size = math.ceil(len(group) / math.ceil(len(group) / most))
        stacks += [group[start : start + size] for start in range(0, len(group), size)]
    return stacks


def _train_missing(results: cache.Results[OsdaConfig], custom: BoundaryLoss | None = None) -> None:
    def work(stack: list[OsdaConfig], tick: Tick) -> None:
        problems, labels = zip(*map(features.problem, stack), strict=True)
        matrix = features.load(stack[0].backbone).features
        outputs = _solve(matrix, problems, stack[0], tick, custom)
        for config, output, truth in zip(stack, outputs, labels, strict=True):
            results.add(config, score(output, truth, problems[0].known))

    # On a CPU, stacks train side by side, a core each. A GPU takes one stack at a time.
    on_cpu = all(hardware.resolve(config.device).type == "cpu" for config in results.missing)
    steps = sum(config.steps for config in results.missing)
    run_jobs(work, _stacks(results.missing), steps, threads=1 if on_cpu else cores())


def _solve(
    matrix: torch.Tensor,
    problems: Sequence[features.Problem],
    config: OsdaConfig,
    tick: Tick,
    custom: BoundaryLoss | None = None,
) -> list[Arrays]:
    if config.loss != "recipe":
        matrix = matrix.to(hardware.resolve(config.device))
        loss = {"bce": losses.bce, "symmetric_kl": losses.symmetric_kl}.get(config.loss, custom)
        return training.adapt(matrix, problems, loss, config.t, config.lambda1, config.steps, tick)
    outputs = []
    for source, labels, target, seed in problems:
        given = matrix[source], labels, matrix[target]
        probabilities = recipe.recipe(*given, seed, config.variant).numpy()
        predictions = probabilities.argmax(axis=1)[None]
        outputs.append({"predictions": predictions, "unknown_score": probabilities[:, -1]})
        tick(config.steps)
    return outputs


def score(output: Arrays, labels: np.ndarray | None, known: int) -> Arrays:
    """A run's output with its status and scores, taken at the last step."""
    if not np.isfinite(output["unknown_score"]).all():
        return output | as_arrays({"status": "diverged"} | dict.fromkeys(MEASURES, math.nan))
    alike = len(set(output["predictions"][-1])) == 1
    if labels is None:
        return output | as_arrays({"status": "collapsed" if alike else "ok"})
    curve = [scores.open_set_scores(labels, row, known) for row in output["predictions"]]
    return output | as_arrays(
        {"status": "collapsed" if alike and len(set(labels)) > 1 else "ok", "labels": labels}
        | curve[-1]
        | {"auroc": scores.auroc(labels == known, output["unknown_score"])}
        | {f"{name}_curve": [point[name] for point in curve] for name in ("os", "hos")}
    )
