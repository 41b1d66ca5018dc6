"""Adapting to your own features, which gives a run and a model to keep."""

import dataclasses

import numpy as np
import torch
from torch import Tensor

from lossbook.core import hardware
from lossbook.core.cache import Arrays
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.core.parallel import Tick, run_jobs
from lossbook.osda import recipe, training
from lossbook.osda.config import Config
from lossbook.osda.features import Problem, as_matrix
from lossbook.osda.fitted import Model, as_output
from lossbook.osda.runs import as_run
from lossbook.osda.scores import label_numbers, score
from lossbook.runs import Run

BENCHMARK_ONLY = ("task", "backbone", "features", "split", "known", "unknown", "variant")


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class FittedRun(Run):
    model: Model


def train_on(
    matrix: np.ndarray,
    source_labels: np.ndarray,
    labels: np.ndarray | None,
    config: Config,
    backbone: str = "unnamed",
) -> FittedRun:
    """Adapt to your own features: the rows of `matrix` are the source's, then the target's.

    Labels are numbers or text. `labels` are the target's, if you have them, and only score: any
    that the source lacks is unknown. Predictions index `run.classes`. Never cached.

    `run.model` labels further features. It remembers `backbone`, the name of what made them.
    """
    rows = as_matrix(matrix, "The features")
    classes, source_numbers = _source_classes(source_labels, len(rows))
    source, target = torch.arange(len(rows)).tensor_split([len(source_numbers)])
    target_numbers = label_numbers(labels, classes, len(target))
    problem = Problem(source, torch.from_numpy(source_numbers).long(), target, config.seed)

    def work(config: Config, tick: Tick) -> tuple[Arrays, dict[str, Tensor]]:
        return _fit(rows, problem, config, tick)

    device = hardware.resolve(config.device)
    [(output, state)] = run_jobs(work, [config], config.steps, cores(), device)
    names = [str(name) for name in classes]
    run = as_run(config, score(output, target_numbers, len(names)), names)
    settings = {name: value for name, value in run.settings.items() if name not in BENCHMARK_ONLY}
    model = Model(config.loss_name, backbone, names, rows.shape[1], state)
    return FittedRun(settings, run.arrays, score_name=run.score_name, model=model)


def _source_classes(source_labels: np.ndarray, rows: int) -> tuple[list, np.ndarray]:
    """The source's classes, and its labels as 0 to K−1."""
    labels = np.asarray(source_labels)
    if labels.ndim != 1 or len(labels) >= rows:
        raise InputError(
            f"source_labels has the shape {labels.shape}. It must be one label for each source "
            f"row, and leave some of the {rows} rows for the target."
        )
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The source needs at least two classes")
    return classes.tolist(), numbers


def _fit(
    rows: Tensor, problem: Problem, config: Config, tick: Tick
) -> tuple[Arrays, dict[str, Tensor]]:
    """The output for the target, and the state of the model that gave it."""
    if config.loss == "recipe":
        target = rows[problem.target]
        labeller = recipe.fit(rows[problem.source], problem.source_labels, target, config.variant)
        return as_output(*labeller.decide(target)), labeller._asdict()
    rows = rows.to(hardware.resolve(config.device))
    loss = config.boundary_loss()
    [output], net = training.adapt(
        rows, [problem], loss, config.t, config.lambda1, config.steps, tick
    )
    return output, net.cpu().state_dict()
