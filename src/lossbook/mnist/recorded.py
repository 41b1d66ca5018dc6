"""What a record keeps of a run, and how it knows that the code still behaves as it did."""

from typing import Any

import numpy as np
import torch
from torch import nn

from lossbook.core import hardware, runner
from lossbook.core.cache import Arrays
from lossbook.mnist import train
from lossbook.mnist.config import Config, FeatureConfig
from lossbook.mnist.data import Dataset
from lossbook.mnist.measures import pair_distances
from lossbook.mnist.train import TrainedRun
from lossbook.runs import Fingerprint

RUNS_AT_ONCE = 1  # For each core, between two saves of a recording.
SAMPLE = 2000  # Test features kept for pictures, from seed 0.
# At the real rate, rounding grows to a fifth of a measure within eight steps.
SLOWER = 100
COUNTED = ("accuracy", "error", "eer", "tar_at_far")  # Shares of images, as names end.


def fingerprint(config: Config) -> Fingerprint:
    """A whole run of about eight steps on 200 images, in float32 on the CPU."""
    dataset = config.replace(seed=0).load()
    run = miniature(config, dataset, few(dataset), batch_size=25, epochs=1)
    smooth, counted = traces(run)
    if run.status != "diverged":
        smooth["loss"] = _size(run["loss_curve"])
        smooth["network_moved"] = moved(train.start(run.config, run.data)[0], run.network)
    smooth |= {"steps": config.length(dataset), "rate": config.rate(dataset)}
    return Fingerprint(smooth, counted)


def few(dataset: Dataset) -> Dataset:
    return dataset.first(max(200, 2 * dataset.known + 2))


def miniature(config: FeatureConfig, whole: Dataset, few: Dataset, **short: Any) -> TrainedRun:
    """A run of `config` on a `few` images of the `whole` data set, with `short` settings."""
    config = config.replace(lr=config.rate(whole) / SLOWER, seed=0, device="cpu", **short)

    def work(config: FeatureConfig, tick: runner.Tick) -> Arrays:
        return train.train(config, few, tick, bf16=False)

    with hardware.seeded(0, hardware.CPU):
        [arrays] = runner.run_jobs(work, [config], config.length(few), threads=1)
        return train.finished(config, few, arrays, bf16=False)


def traces(run: TrainedRun) -> Fingerprint:
    """A miniature's measures, and numbers that an edit to its loss, data or batches would move."""
    measures = run.measures()
    del measures["status"]
    counted = {n: v for n, v in measures.items() if n.endswith(COUNTED) and n != "center_error"}
    smooth = {name: value for name, value in measures.items() if name not in counted}
    if not isinstance(run.config.dataset, str):
        smooth["data"] = run.data.digest
    if run.status != "diverged":
        _, first_objective, generator = train.start(run.config, run.data)
        images = next(run.config.batches(run.data, generator))[0][:8].float()
        # So few that any change shows.
        smooth["pixels"] = float((images[..., ::4, ::4] if images.ndim == 4 else images).mean())
        smooth["features"] = _size(run["test_features"])
        smooth["head_moved"] = moved(first_objective, run.objective)
        smooth["far_loss"] = _far_loss(run)
    return Fingerprint(smooth, counted)


def _size(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values.astype(float)).mean()))


@torch.no_grad()
def moved(first: nn.Module, last: nn.Module) -> float:
    """How far the weights went, which any edit to a schedule changes."""
    pairs = zip(first.parameters(), last.parameters(), strict=True)
    return float(sum((after - before).double().norm() for before, after in pairs))


@torch.no_grad()
def _far_loss(run: TrainedRun) -> float:
    """The loss of widely spread features, in which even a term with a small weight shows."""
    features = torch.from_numpy(np.random.default_rng(0).normal(0, 100, (200, run.config.width)))
    # Triplet loss needs float64 so far out. A loss of your own may not take it.
    dtype = torch.float64 if isinstance(run.config.loss, str) else torch.float32
    with hardware.seeded(0, hardware.CPU):
        labels = torch.arange(200) % run.data.known
        return float(run.objective.to(dtype)(features.to(dtype), labels))


def _mean_distances(when: str, features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    positive, negative = pair_distances(features, labels[: len(features)])
    return {f"positive_{when}": positive.mean(), f"negative_{when}": negative.mean()}


def untrained_distances(config: FeatureConfig, dataset: Dataset) -> dict[str, float]:
    """Those of the pairs of test images before the first step, which follow from the seed."""
    network, objective, _ = train.start(config, dataset)
    features = train.features(network, objective, dataset.test.images[: train.SNAPSHOT_IMAGES])
    return _mean_distances("start", features, dataset.test.labels.numpy())


def for_record(run: TrainedRun) -> tuple[dict[str, Any], Arrays]:
    """Further measures, and the few arrays that a book draws."""
    if run.status == "diverged":
        return {}, {}
    measures = untrained_distances(run.config, run.data)
    last = run["test_features"][: train.SNAPSHOT_IMAGES]
    measures |= _mean_distances("last", last, run["test_labels"])
    if run.settings["seed"] != 0 or run.config.width > 2:
        return measures, {}
    arrays = {name: run[name][:SAMPLE] for name in ("test_features", "test_labels")}
    if run.centers is not None:
        arrays["centers"] = run.centers
    if run.settings["dataset"] != "mnist":
        arrays["classes"] = run["classes"]
    return measures, arrays
