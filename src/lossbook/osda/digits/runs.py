"""From configs to scored runs, through the cache. Target labels are used here only, to score."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from lossbook.core import cache, hardware, moments
from lossbook.core.cache import Arrays
from lossbook.core.cores import cores
from lossbook.core.evaluation import outputs
from lossbook.core.files import data_hash
from lossbook.core.jobs import Jobs
from lossbook.core.parallel import Tick
from lossbook.osda.digits import data, training
from lossbook.osda.digits.config import Config
from lossbook.osda.digits.data import Problem
from lossbook.osda.digits.network import Players
from lossbook.osda.digits.replay import Replay
from lossbook.osda.method_config import SOURCE_ONLY
from lossbook.osda.runs import as_run
from lossbook.osda.scores import score
from lossbook.osda.training import decide
from lossbook.runs import Run

SOURCE = cache.Source(
    "osda/digits/*.py", "osda/method_config.py", "osda/scores.py", "osda/training.py", "runs.py",
    "images/idx.py", "losses/adversarial.py", "losses/boundary.py", "losses/checks.py",
    "losses/precision.py", "core/evaluation.py", "core/moments.py", "core/views.py",
)  # fmt: skip
SHOWN = 2000  # Images of each domain whose features a run keeps, for pictures.


def train_all(configs: Iterable[Config], cached: bool = True) -> list[Run]:
    """A run for each config, in order. Only those that the cache lacks are trained.

    A loss from outside the package is never cached.
    """
    configs = list(configs)
    asked = {(config.task, config.known) for config in configs}
    problems = {pair: data.problem(*pair) for pair in asked}
    jobs = Jobs[Config](
        run=lambda config, tick: experiment(config, *problems[config.task, config.known], tick),
        steps=lambda config: config.steps,
        place=_place,
        entry=_entry,
    )
    results = zip(configs, moments.results(jobs, configs, cached), strict=True)
    return [as_run(config, arrays, list(map(str, config.known))) for config, arrays in results]


def classify(run: Run, features: np.ndarray) -> np.ndarray:
    """The label that the run gives to any features (N, width): 0 to K−1, or K for unknown."""
    logits = features @ run["classifier_weight"].T + run["classifier_bias"]
    labels, _ = decide(torch.from_numpy(logits), run.settings["loss"] == SOURCE_ONLY)
    return labels.numpy()


def experiment(config: Config, problem: Problem, labels: np.ndarray, tick: Tick) -> Arrays:
    """Train, then score the target at the last step. The seed fixes the start and the batches."""
    rng = torch.Generator().manual_seed(config.seed)
    net = Players(config.width, problem.known, rng)
    device = hardware.resolve(config.device)
    net.to(device, memory_format=hardware.memory_format(device))  # type: ignore[call-overload]
    replay = Replay(net, problem, config)
    training.play(net, problem, config, rng, replay.watching(tick) if config.replay else tick)

    net.eval().requires_grad_(False)
    features = outputs(net.G, problem.target)
    predictions, unknown_score = decide(net.C(features).cpu(), config.loss == SOURCE_ONLY)
    output = {
        "predictions": predictions[None].int(),
        "unknown_score": unknown_score,
        "target_features": features[:SHOWN],
        "source_features": outputs(net.G, problem.source[:SHOWN]),
        "source_labels": problem.source_labels[:SHOWN],
        "classifier_weight": net.C.weight,
        "classifier_bias": net.C.bias,
    }
    arrays = {name: values.cpu().numpy() for name, values in output.items()}
    right = arrays["predictions"][-1] == labels
    arrays["recalls"] = 100 * np.bincount(labels, weights=right) / np.bincount(labels)
    if config.replay:
        arrays |= replay.arrays(labels)
    return score(arrays, labels, problem.known)


def _entry(config: Config) -> Path:
    images = data_hash("usps/"), data_hash("mnist/train")
    device = hardware.resolve(config.device).type
    settings, source = config.effective() | {"replay": config.replay}, SOURCE.digest()
    return cache.entry("digits", settings, images, source, device, torch.__version__)


def _place(config: Config) -> tuple[torch.device, int]:
    """On a CPU, runs train side by side, a core each. A GPU takes one at a time."""
    device = hardware.resolve(config.device)
    return device, 1 if device.type == "cpu" else cores()
