"""One run, from its config to its arrays: train, watch, and measure."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from lossbook.core import hardware, moments
from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick
from lossbook.mnist import data, measures, networks, training, weights
from lossbook.mnist.config import Config
from lossbook.mnist.data import Dataset, Images
from lossbook.mnist.networks import FeatureNetwork
from lossbook.mnist.objective import Objective
from lossbook.mnist.schedules import SCHEDULES
from lossbook.runs import as_arrays, near_chance

MEASURES = [
    "accuracy", "nearest_center_accuracy", "knn_accuracy", "within", "between", "within_between",
    "center_error",
]  # fmt: skip
DIVERGED = as_arrays({"status": "diverged"} | dict.fromkeys(MEASURES, math.nan))
SNAPSHOT_SHARES = (0.02, 0.08, 0.3, 1.0)  # How far through training the features are drawn.
SNAPSHOT_IMAGES = 1000


def untrained(
    config: Config, classes: int, channels: int
) -> tuple[FeatureNetwork, Objective, torch.Generator]:
    """A run's network and objective before its first step, and the generator of its batches."""
    objective = config.objective()
    make_network = partial(networks.NETWORKS[config.network], channels, config.width)
    network, generator = training.start(make_network, objective, classes, config.seed)
    return network, objective, generator


def run(config: Config, dataset: Dataset, tick: Tick, bf16: bool = True) -> Arrays:
    train, test = data.train_and_test(config, dataset)
    classes, steps = len(dataset.classes), config.steps(len(dataset.train.labels))
    device = hardware.resolve(config.device)
    network, objective, generator = untrained(config, classes, train.images.shape[1])
    training.place(network, device, bf16)
    objective.move_to(device)
    update = SCHEDULES[config.schedule](network, objective.state(), steps, config.rate())

    images = train.images.to(device)
    labels = data.mislabel(train.labels, classes, config.label_noise, generator).to(device)
    order = training.batches(len(labels), config.batch_size, generator)
    stream = ((images[rows], labels[rows]) for rows in order)

    snapshot_steps = sorted({max(1, round(share * steps)) for share in SNAPSHOT_SHARES})
    snapshots, centers = [], []
    watched = test.rows(slice(moments.IMAGES))
    recorder = moments.Recorder(steps, network, watched.images, objective.state)

    def watch(done: int) -> None:
        tick(1)
        if config.replay:
            recorder.watch(done)
        if done in snapshot_steps:
            snapshots.append(training.features(network, objective, test.images[:SNAPSHOT_IMAGES]))
            if (now := objective.centers()) is not None:
                centers.append(now.detach().cpu().numpy().copy())

    curve = training.fit(network, objective, stream, update, steps, watch)
    if not np.isfinite(curve).all():
        return DIVERGED
    objective.state().eval()
    arrays = _measure(network, objective, train, test)
    if arrays is DIVERGED:
        return DIVERGED
    history = {"loss_curve": curve, "snapshot_steps": snapshot_steps, "snapshots": snapshots}
    if centers:
        history["snapshot_centers"] = centers
    named = {"classes": dataset.classes}
    arrays |= as_arrays(history | named) | weights.as_arrays(network, objective)
    return arrays | _replay(recorder, objective, watched) if config.replay else arrays


@torch.no_grad()
def _replay(recorder: moments.Recorder, objective: Objective, watched: Images) -> Arrays:
    features, centers = [], []
    for raw in recorder.revisit():
        features.append(objective.project(raw).cpu().numpy())
        if (now := objective.centers()) is not None and objective.pulls_to_centers():
            centers.append(now.detach().cpu().numpy().copy())
    kept: dict[str, Tensor | np.ndarray] = {"images": watched.images, "labels": watched.labels}
    if centers:
        kept["centers"] = np.array(centers)

    def classify(points: Tensor) -> Tensor:
        return objective.scores(points).argmax(dim=1)  # type: ignore[union-attr]

    has_classifier = objective.scores(raw) is not None
    return recorder.arrays(np.array(features), classify if has_classifier else None, **kept)


@torch.no_grad()
def _measure(network: FeatureNetwork, objective: Objective, train: Images, test: Images) -> Arrays:
    x_train = training.features(network, objective, train.images)
    x = training.features(network, objective, test.images)
    in_range = np.abs(x_train).max() < 1e15 and np.abs(x).max() < 1e15  # Squares must be finite.
    if not in_range or objective.ran_away(x):
        return DIVERGED

    y_train, y = train.labels.numpy(), test.labels.numpy()
    scores = objective.scores(torch.from_numpy(x).to(network.plane.weight.device))
    found = {"accuracy": math.nan if scores is None else measures.accuracy(scores.cpu().numpy(), y)}
    found |= measures.neighbour_accuracies(x_train, y_train, x, y) | measures.spread(x, y)
    means = measures.class_means(x_train, y_train)
    arrays = {
        "train_features": x_train,
        "train_labels": y_train,
        "test_features": x,
        "test_labels": y,
        "class_means": means,
    }
    if (centers := objective.centers()) is not None:
        arrays["centers"] = centers.detach().cpu().numpy()
        found["center_error"] = measures.center_error(arrays["centers"], means, found["between"])

    status = "ok"
    judged = found["knn_accuracy" if scores is None else "accuracy"]
    if measures.collapsed(x, y, objective.resolution()):
        status = "collapsed"
    elif near_chance(judged, measures.chance(y)):
        status = "chance"
    return arrays | as_arrays({"status": status} | found)
