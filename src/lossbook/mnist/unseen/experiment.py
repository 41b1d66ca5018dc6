"""One run, from its config to its arrays: train on some alphabets, and score on others."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from lossbook.core import hardware
from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick
from lossbook.mnist import schedules, training
from lossbook.mnist.measures import collapsed, spread
from lossbook.mnist.networks import FeatureNetwork
from lossbook.mnist.objective import Objective
from lossbook.mnist.unseen import batches, measures
from lossbook.mnist.unseen.config import Config
from lossbook.mnist.unseen.data import WAYS, Omniglot
from lossbook.mnist.unseen.network import Network
from lossbook.runs import as_arrays, near_chance

UNMEASURED = dict.fromkeys(
    ["one_shot_error", "pair_auroc", "tuning_error", "within_between"], math.nan
)
DIVERGED = as_arrays({"status": "diverged"} | UNMEASURED)


def untrained(config: Config, classes: int) -> tuple[FeatureNetwork, Objective, torch.Generator]:
    """A run's network and objective before its first step, and the generator of its batches."""
    objective = config.objective()
    make_network = partial(Network, config.width)
    network, generator = training.start(make_network, objective, classes, config.seed)
    return network, objective, generator


def train(
    config: Config, characters: Tensor, tick: Tick, bf16: bool = True
) -> tuple[FeatureNetwork, Objective, np.ndarray]:
    """The trained network and objective, and the loss at each step."""
    classes = batches.turned(characters)
    device = hardware.resolve(config.device)
    network, objective, generator = untrained(config, len(classes))
    training.place(network, device, bf16)
    objective.move_to(device)
    update = schedules.short(network, objective.state(), config.steps, config.rate())
    stream = ((x.to(device), y.to(device)) for x, y in batches.stream(classes, generator))
    curve = training.fit(network, objective, stream, update, config.steps, lambda _: tick(1))
    objective.state().eval()
    return network, objective, curve


def score(
    config: Config, omniglot: Omniglot, network: FeatureNetwork, objective: Objective
) -> Arrays:
    """The status, the measures, and the features (K, N, D) that they come from."""

    def embed(images: Tensor) -> np.ndarray:
        features = training.features(network, objective, images.flatten(0, 1))
        return features.reshape(*images.shape[:2], -1)

    tuning = embed(omniglot.tuning.images)
    x, y = np.concatenate(tuning), np.arange(len(tuning)).repeat(tuning.shape[1])
    in_range = np.abs(x).max() < 1e15  # Squares must be finite.
    if not in_range or objective.ran_away(x):
        return DIVERGED
    tables = measures.distances(tuning, omniglot.tuning.tasks, config.metric())
    found = {"tuning_error": measures.one_shot_error(tables)}
    found["within_between"] = spread(x, y)["within_between"]
    arrays = {"tuning_features": tuning}

    status = "ok"
    if collapsed(x, y, objective.resolution()):
        status = "collapsed"
    elif near_chance(100 - found["tuning_error"], 100 / WAYS):
        status = "chance"

    if not config.holdout:
        arrays["run_features"] = features = embed(omniglot.runs.images)
        tables = measures.distances(features, omniglot.runs.tasks, config.metric())
        found["one_shot_error"] = measures.one_shot_error(tables)
        found["pair_auroc"] = measures.pair_auroc(tables)
        arrays["run_distances"] = np.stack(tables)
    return arrays | as_arrays({"status": status} | UNMEASURED | found)


def run(config: Config, omniglot: Omniglot, tick: Tick) -> Arrays:
    network, objective, curve = train(config, omniglot.train, tick)
    if not np.isfinite(curve).all():
        return DIVERGED
    return score(config, omniglot, network, objective) | {"loss_curve": curve}
