"""Training and the losses, against their baselines."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import baselines
import numpy as np
import torch
from measure import Row, in_turns, python, race, timed
from pytorch_metric_learning import losses as pml
from sklearn.neighbors import KNeighborsClassifier

from lossbook import losses, mnist, osda
from lossbook.labels import label
from lossbook.osda.office31 import TASKS

GOAL, SEEDS = 98.5, range(3)
# The schedules to try for each network and λ, from the quickest: thousands of images seen, batch
# size and peak rate. For LeNets++, these are the ones shorter than its default of one epoch.
SHORTER = [(seen, *step) for seen in (42, 48, 54) for step in [(128, 0.004), (64, 0.003)]]
CANDIDATES = {
    ("lenets++", 1): SHORTER,
    ("lenets++", 0.1): SHORTER,
    ("small", 1): [(seen, 128, 0.02) for seen in range(60, 181, 15)],
}
CHOSEN = {  # What `lengths` ends on, or else the default.
    ("lenets++", 1): (60, 128, 0.004),
    ("lenets++", 0.1): (54, 64, 0.003),
    ("small", 1): (105, 128, 0.02),
}


def _settings(network: str, lam: float, candidate: tuple, thousands: int) -> dict[str, Any]:
    """For a training set of so many `thousands` of images."""
    seen, batch_size, lr = candidate
    schedule = {"epochs": seen / thousands, "batch_size": batch_size, "lr": lr}
    return {"loss": "center", "lam": lam, "network": network, "accuracy_only": True} | schedule


def lengths(scratch: Path) -> Iterator[Row]:
    """Accuracy (%) of center loss on held-out MNIST images, by which the schedules were chosen"""
    for (network, lam), candidates in CANDIDATES.items():
        for candidate in candidates:
            seen, batch_size, _ = candidate
            row = {"Network": f"{label(network)}, λ = {lam}", "Images seen": f"{seen},000"}
            row |= {"Batch": str(batch_size)} | {f"Seed {seed}": "–" for seed in SEEDS}
            for seed in SEEDS:
                settings = _settings(network, lam, candidate, 50)
                [run] = mnist.train_all([mnist.Config(holdout=True, seed=seed, **settings)])
                row[f"Seed {seed}"] = f"{run['accuracy']:.2f}"
                if run["accuracy"] < GOAL:
                    break
            yield row
            if run["accuracy"] >= GOAL:
                break


def center(scratch: Path) -> Iterator[Row]:
    """Center loss to 98.5% on MNIST's test set, against the port, whose time is extrapolated"""
    port = baselines.port_epochs(GOAL) * baselines.port_epoch_seconds()
    for ((network, lam), chosen), seed in product(CHOSEN.items(), SEEDS):
        cost = python(
            "from lossbook import mnist\n"
            f"config = mnist.Config(seed={seed}, **{_settings(network, lam, chosen, 60)})\n"
            "print('\\n', mnist.train_all([config])[0]['accuracy'])"
        )
        accuracy = float(cost.output.split()[-1])
        row = race(f"{label(network)}, λ = {lam}, seed {seed}", cost.seconds, port)
        yield row | {"Accuracy": f"{accuracy:.2f}%"} | ({} if accuracy >= GOAL else {"Ratio": "–"})


def triplet(scratch: Path) -> Iterator[Row]:
    """Triplet loss on MNIST, against pytorch-metric-learning's example and its larger network"""
    theirs, their_accuracy = timed(baselines.triplet_example)
    ours, [run] = timed(mnist.train_all, [mnist.Config(loss="triplet", width=16, epochs=0.5)])
    nearest = KNeighborsClassifier(1).fit(run["train_features"], run["train_labels"])
    accuracy = 100 * nearest.score(run["test_features"], run["test_labels"])
    accuracies = {"Our accuracy": f"{accuracy:.2f}%", "Theirs": f"{their_accuracy:.2f}%"}
    yield race("The small network, at width 16", ours, theirs) | accuracies


def adaptation(scratch: Path) -> Iterator[Row]:
    """Adaptation: 6 tasks × 2 losses × 5 seeds on VGG-16 features, against an extrapolated time"""
    tasks = [osda.Config(task=task) for task in TASKS]
    baselines.adapt(tasks[0].replace(steps=20))
    theirs = 10 * sum(timed(baselines.adapt, config)[0] for config in tasks)
    both = [config.replace(loss=loss) for config in tasks for loss in ("bce", "symmetric_kl")]
    ours, _ = timed(osda.train_all, [c.replace(seed=seed) for c in both for seed in range(5)])
    yield race("60 runs of 1,000 steps", ours, theirs)


def _steps(
    work: str, ours: Callable, theirs: Callable, shape: tuple[int, int], classes: int
) -> Row:
    """Each step starts with no gradients, as after `zero_grad`."""
    torch.manual_seed(0)
    x, y = torch.randn(shape, requires_grad=True), torch.randint(classes, shape[:1])

    def step(loss: Callable) -> None:
        weights = loss.parameters() if isinstance(loss, torch.nn.Module) else []
        torch.autograd.grad(loss(x, y), [x, *weights])

    return race(work, *in_turns(partial(step, ours), partial(step, theirs), 30))


def loss_steps(scratch: Path) -> Iterator[Row]:
    """The losses, forward and backward, on 256 × 512 features of 10,000 classes unless stated"""
    large = partial(_steps, shape=(256, 512), classes=10_000)
    center = losses.CenterLoss(10_000, 512)
    for peer, theirs in [
        ("plain indexing", baselines.IndexedCenterLoss),
        ("the port, which computes every distance", baselines.PortCenterLoss),
    ]:
        yield large(f"Center loss, against {peer}", center, theirs(10_000, 512))
    for name in ("CosFace", "ArcFace"):
        ours = getattr(losses, f"{name}Loss")(10_000, 512, scale=64, margin=0.35)
        yield large(f"{name}, against plain softmax loss", ours, baselines.SoftmaxLoss(10_000, 512))
        library = getattr(pml, f"{name}Loss")(10_000, 512)
        yield large(f"{name}, against pytorch-metric-learning", ours, library)
    for size in (128, 512):
        work = f"Semi-hard triplet loss, {size} × 2, against pytorch-metric-learning"
        yield _steps(work, losses.triplet_loss, baselines.triplet_loss, (size, 2), 10)


def verification(scratch: Path) -> Iterator[Row]:
    """Verification of features of width 64, with 100 images a class, against scikit-learn"""

    def features(count: int) -> tuple[np.ndarray, np.ndarray]:
        random, labels = np.random.default_rng(0), np.arange(count) // 100
        means = random.normal(size=(count // 100, 64))
        return means[labels] + random.normal(0, 2, (count, 64)), labels

    def ours(x: np.ndarray, labels: np.ndarray) -> float:
        pairs = mnist.measures.all_pairs(x, labels, "cosine")
        return mnist.measures.verification(*pairs)["pair_auroc"]

    for count in (2000, 10_000):
        (first, found), (second, exact) = (
            timed(f, *features(count)) for f in (ours, baselines.pair_auroc)
        )
        results = {"Our AUROC": f"{found:.2f}", "Theirs": f"{exact:.2f}"}
        yield race(f"{count:,} images", first, second) | results
