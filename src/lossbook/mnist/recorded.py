"""What a record keeps of a run, and how it knows that the code still behaves as it did."""

from typing import Any

import numpy as np
import torch
from torch import nn

from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick, run_jobs
from lossbook.mnist import data, experiment, training, weights
from lossbook.mnist.config import Config
from lossbook.mnist.measures import pair_distances
from lossbook.mnist.objective import Objective
from lossbook.mnist.trained import TrainedRun
from lossbook.runs import Fingerprint, Run

RUNS_AT_ONCE = 1  # For each core, between two saves of a recording.
SAMPLE = 2000  # Test features kept for pictures, from seed 0.
# At the real rate, rounding grows to a fifth of a measure within eight steps.
SLOWER = 100


def fingerprint(config: Config) -> Fingerprint:
    """A whole run of eight steps on 200 images, in float32 on the CPU."""
    dataset = data.load(config.dataset)
    miniature = config.replace(
        images=200, batch_size=25, epochs=1, lr=config.rate() / SLOWER, seed=0, device="cpu"
    )

    def work(miniature: Config, tick: Tick) -> Arrays:
        return experiment.run(miniature, dataset, tick, bf16=False)

    [arrays] = run_jobs(work, [miniature], 8, threads=1)
    measures = Run({}, arrays).measures()
    status = measures.pop("status")
    counted = {name: value for name, value in measures.items() if name.endswith("accuracy")}
    smooth = {name: value for name, value in measures.items() if name not in counted}
    smooth |= {"steps": config.steps(len(dataset.train.labels)), "rate": config.rate()}
    if status == "diverged":
        return Fingerprint(smooth, counted)

    shape = len(dataset.classes), dataset.train.images.shape[1]
    first_network, first_objective, _ = experiment.untrained(miniature, *shape)
    network, objective, _ = experiment.untrained(miniature, *shape)
    weights.restore(network, objective, arrays)
    smooth |= {
        "loss": _size(arrays["loss_curve"]),
        "features": _size(arrays["test_features"]),
        "network_moved": moved(first_network, network),
        "head_moved": moved(first_objective.state(), objective.state()),
        "far_loss": far_loss(objective, len(dataset.classes), config.width),
    }
    return Fingerprint(smooth, counted)


def _size(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values.astype(float)).mean()))


@torch.no_grad()
def moved(first: nn.Module, last: nn.Module) -> float:
    """How far the weights went, which any edit to a schedule changes."""
    pairs = zip(first.parameters(), last.parameters(), strict=True)
    return float(sum((after - before).double().norm() for before, after in pairs))


@torch.no_grad()
def far_loss(objective: Objective, classes: int, width: int) -> float:
    """The loss of widely spread features, in which even a term with a small weight shows."""
    features = torch.from_numpy(np.random.default_rng(0).normal(0, 100, (200, width)))
    objective.state().double()
    return float(objective.forward(features, torch.arange(200) % classes))


def _mean_distances(moment: str, features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    positive, negative = pair_distances(features, labels[: len(features)])
    return {f"positive_{moment}": positive.mean(), f"negative_{moment}": negative.mean()}


def untrained_distances(config: Config) -> dict[str, float]:
    """Those of the pairs of test images before the first step, which follow from the seed."""
    dataset = data.load(config.dataset)
    _, test = data.train_and_test(config, dataset)
    network, objective, _ = experiment.untrained(config, len(dataset.classes), test.images.shape[1])
    features = training.features(network, objective, test.images[: experiment.SNAPSHOT_IMAGES])
    return _mean_distances("start", features, test.labels.numpy())


def kept(run: TrainedRun) -> tuple[dict[str, Any], Arrays]:
    """Further measures, and the few arrays that the book draws."""
    if run.status == "diverged":
        return {}, {}
    measures = untrained_distances(run.config)
    measures |= _mean_distances("last", run["snapshots"][-1], run["test_labels"])
    if run.settings["seed"] != 0:
        return measures, {}
    arrays = {name: run[name][:SAMPLE] for name in ("test_features", "test_labels")}
    if run.centers is not None:
        arrays["centers"] = run.centers
    return measures, arrays
