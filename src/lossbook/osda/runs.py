"""From configs to scored runs, through the cache. Target labels are used here only, to score."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from lossbook.core import cache, hardware
from lossbook.core.cache import Arrays
from lossbook.core.cores import cores
from lossbook.core.parallel import Tick, run_jobs
from lossbook.osda import features, recipe, training
from lossbook.osda.config import Config
from lossbook.osda.features import Benchmark, Problem
from lossbook.osda.fitted import as_output
from lossbook.osda.method_config import SOURCE_ONLY, MethodConfig
from lossbook.osda.scores import score
from lossbook.osda.training import BoundaryLoss
from lossbook.runs import Run

SOURCE = cache.Source(
    "osda/*.py", "runs.py", "losses/adversarial.py", "losses/boundary.py", "losses/checks.py",
    "losses/precision.py",
)  # fmt: skip
Benchmarks = dict[str | Path, Benchmark]


def train_all(configs: Iterable[Config], cached: bool = True) -> list[Run]:
    """A run for each config, in order. Only those that the cache lacks are trained.

    A loss from outside the package is never cached.
    """
    configs = list(configs)
    benchmarks = {name: features.load(name) for name in set(map(features.origin, configs))}

    def entry(config: Config) -> Path:
        return _entry(config, benchmarks[features.origin(config)])

    ours = cache.Results([c for c in configs if c.cacheable], entry if cached else None)
    own = cache.Results([c for c in configs if not c.cacheable], None)
    _train_missing(ours, benchmarks)
    _train_missing(own, benchmarks)
    found = ours.found | own.found
    return [as_run(config, found[config], config.classes[0]) for config in configs]


def train_custom(configs: Iterable[Config], loss: BoundaryLoss, name: str) -> list[Run]:
    """As `train_all`, with your own `loss(z, t)`, which gives a value for each z. Never cached."""
    runs = train_all(config.replace(loss=loss) for config in configs)
    return [run.described(loss=name) for run in runs]


def as_run(config: MethodConfig, arrays: Arrays, classes: Sequence[str]) -> Run:
    score_name = "entropy / log K" if config.loss == SOURCE_ONLY else "p(unknown)"
    return Run(config.effective(), arrays | {"classes": np.array(classes)}, score_name=score_name)


def _entry(config: Config, benchmark: Benchmark) -> Path:
    """The features count by their content, wherever they lie."""
    settings = config.effective() | {"features": benchmark.digest}
    device = hardware.resolve(config.device).type
    return cache.entry("osda", settings, SOURCE.digest(), device, torch.__version__)


def _stacks(configs: list[Config], benchmarks: Benchmarks) -> list[list[Config]]:
    """Share out runs that differ only by task and seed, in stacks sized for the device."""
    groups = defaultdict(list)
    for config in sorted(configs, key=lambda config: config.domains[1]):
        groups[config.model_copy(update={"task": "", "seed": 0})].append(config)
    stacks = []
    for shared, group in groups.items():
        # On a CPU, a stack's weights should stay in the processor's cache.
        most = 5 if benchmarks[features.origin(shared)].features.shape[1] > 1000 else 10
        if hardware.resolve(shared.device).type != "cpu":
            most = 120
        size = math.ceil(len(group) / math.ceil(len(group) / most))
        stacks += [group[start : start + size] for start in range(0, len(group), size)]
    return stacks


def _train_missing(results: cache.Results[Config], benchmarks: Benchmarks) -> None:
    # Every problem is made first, so that a bad one is refused before any training.
    made = {c: features.problem(c, benchmarks[features.origin(c)]) for c in results.missing}

    def work(stack: list[Config], tick: Tick) -> None:
        matrix = benchmarks[features.origin(stack[0])].features
        outputs = _solve(matrix, [made[config][0] for config in stack], stack[0], tick)
        for config, output in zip(stack, outputs, strict=True):
            problem, labels = made[config]
            results.add(config, score(output, labels, problem.known))

    for device in {hardware.resolve(config.device) for config in made}:
        configs = [config for config in made if hardware.resolve(config.device) == device]
        # On a CPU, stacks train side by side, a core each. A GPU takes one stack at a time.
        threads = 1 if device.type == "cpu" else cores()
        steps = sum(config.steps for config in configs)
        run_jobs(work, _stacks(configs, benchmarks), steps, threads, device)


def _solve(
    matrix: torch.Tensor, problems: Sequence[Problem], config: Config, tick: Tick
) -> list[Arrays]:
    if config.loss != "recipe":
        matrix = matrix.to(hardware.resolve(config.device))
        loss = config.boundary_loss()
        outputs, _ = training.adapt(
            matrix, problems, loss, config.t, config.lambda1, config.steps, tick
        )
        return outputs
    outputs = []
    for source, labels, target, _ in problems:
        labeller = recipe.fit(matrix[source], labels, matrix[target], config.variant)
        outputs.append(as_output(*labeller.decide(matrix[target])))
        tick(config.steps)
    return outputs
