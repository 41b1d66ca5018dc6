"""Training and the losses, against their baselines."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import baselines
import numpy as np
import torch
from measure import Row, median_milliseconds, python, row, timed
from pytorch_metric_learning import losses as pml
from sklearn.neighbors import KNeighborsClassifier

from lossbook import losses, mnist, osda
from lossbook.osda.office31 import TASKS


def _in_a_new_process(**settings: object) -> tuple[float, float]:
    """Seconds from start to exit, and the accuracy."""
    cost = python(
        "from lossbook import mnist\n"
        f"config = mnist.Config(loss='center', accuracy_only=True, **{settings})\n"
        "print('\\n', mnist.train_all([config])[0]['accuracy'])"
    )
    return cost.seconds, float(cost.output.split()[-1])


def center(scratch: Path) -> Iterator[Row]:
    """Center loss to 98.5% on MNIST, against an extrapolated time"""
    needed, each = baselines.port_epochs(98.5), baselines.port_epoch_seconds()
    port = needed * each
    yield row("The port, extrapolated", f"{needed} epochs × {each:.0f} s = {port:.0f} s")
    runs = {"LeNets++, one epoch, seed 0": {"network": "lenets++"}}
    runs |= {f"The small network, seed {s}": {"epochs": 1.25, "seed": s} for s in range(3)}
    for name, settings in runs.items():
        seconds, accuracy = _in_a_new_process(lam=1, **settings)
        outcome = f"{port / seconds:.0f}×" if accuracy >= 98.5 else "short of the port"
        yield row(name, f"{accuracy:.2f}% in {seconds:.0f} s: {outcome}")


def triplet(scratch: Path) -> Iterator[Row]:
    """Triplet loss to 98% on MNIST, by the nearest neighbour"""
    theirs, accuracy = timed(baselines.triplet_example)
    yield row("pytorch-metric-learning's example", f"{accuracy:.2f}% in {theirs:.0f} s")
    ours, [run] = timed(mnist.train_all, [mnist.Config(loss="triplet", width=16, epochs=0.5)])
    nearest = KNeighborsClassifier(1).fit(run["train_features"], run["train_labels"])
    accuracy = 100 * nearest.score(run["test_features"], run["test_labels"])
    ratio = f"{theirs / ours:.1f}×, with a smaller network"
    yield row("The small network, at width 16", f"{accuracy:.2f}% in {ours:.1f} s: {ratio}")


def adaptation(scratch: Path) -> Iterator[Row]:
    """Adaptation: 6 tasks × 2 losses × 5 seeds on VGG-16 features, and the labeller"""
    tasks = [osda.Config(task=task) for task in TASKS]
    baselines.adapt(tasks[0].replace(steps=20))
    theirs = 10 * sum(timed(baselines.adapt, config)[0] for config in tasks)
    both = [config.replace(loss=loss) for config in tasks for loss in ("bce", "symmetric_kl")]
    ours, _ = timed(osda.train_all, [c.replace(seed=seed) for c in both for seed in range(5)])
    measured = f"{ours:.0f} s against an extrapolated {theirs:.0f} s: {theirs / ours:.1f}×"
    yield row("60 runs of 1,000 steps", measured)
    for backbone in ("dinov2", "resnet50"):
        configs = [c.replace(loss="recipe", backbone=backbone, split="twenty") for c in tasks]
        seconds, _ = timed(osda.train_all, configs)
        yield row(f"The labeller, six tasks, {backbone}", f"{seconds:.1f} s")


def _race(ours: Callable, theirs: Callable, shape: tuple[int, int], classes: int) -> str:
    torch.manual_seed(0)
    x, y = torch.randn(shape, requires_grad=True), torch.randint(classes, shape[:1])
    first = median_milliseconds(lambda: ours(x, y).backward(), 25)
    second = median_milliseconds(lambda: theirs(x, y).backward(), 25)
    return f"{first:.3g} ms against {second:.3g} ms: {second / first:.2f}×"


def loss_steps(scratch: Path) -> Iterator[Row]:
    """The losses, forward and backward, on 256 × 512 features of 10,000 classes unless stated"""
    large = partial(_race, shape=(256, 512), classes=10_000)
    center, centers = losses.CenterLoss(10_000, 512), torch.randn(10_000, 512, requires_grad=True)
    for peer, function in [
        ("plain indexing", baselines.indexed_center_loss),
        ("the port, which computes every distance", baselines.center_loss),
    ]:
        yield row(f"Center loss, against {peer}", large(center, partial(function, centers=centers)))
    softmax = partial(baselines.softmax_loss, classifier=torch.nn.Linear(512, 10_000, bias=False))
    for name in ("CosFace", "ArcFace"):
        ours = getattr(losses, f"{name}Loss")(10_000, 512, scale=64, margin=0.35)
        yield row(f"{name}, against plain softmax loss", large(ours, softmax))
        theirs = getattr(pml, f"{name}Loss")(10_000, 512)
        yield row(f"{name}, against pytorch-metric-learning", large(ours, theirs))
    for size in (128, 512):
        measured = _race(losses.triplet_loss, baselines.triplet_loss, (size, 2), 10)
        yield row(f"Semi-hard triplet loss, {size} × 2, against pytorch-metric-learning", measured)
    cost = python(
        "import torch; from lossbook.losses import triplet_loss\n"
        "x, y = torch.randn(1800, 128, requires_grad=True), torch.randint(45, [1800])\n"
        "for _ in range(10): triplet_loss(x, y).backward()"
    )
    yield row("Semi-hard triplet loss, 1,800 × 128", f"{cost.gigabytes:.2f} GB, with torch itself")


def verification(scratch: Path) -> Iterator[Row]:
    """Verification of features of width 64, with 100 images a class"""

    def features(count: int) -> tuple[np.ndarray, np.ndarray]:
        random, labels = np.random.default_rng(0), np.arange(count) // 100
        return random.normal(size=(count // 100, 64))[labels] + random.normal(
            0, 2, (count, 64)
        ), labels

    def ours(x: np.ndarray, labels: np.ndarray) -> float:
        pairs = mnist.measures.all_pairs(x, labels, "cosine")
        return mnist.measures.verification(*pairs)["pair_auroc"]

    for count in (2000, 10_000):
        (first, found), (second, exact) = (
            timed(f, *features(count)) for f in (ours, baselines.pair_auroc)
        )
        measured = f"{first:.2f} s against {second:.2f} s: {second / first:.1f}×"
        yield row(
            f"{count:,} images, against scikit-learn",
            f"{measured}, AUROC {found:.2f} against {exact:.2f}",
        )
    yield row("50,000 images", f"{timed(ours, *features(50_000))[0]:.2f} s")
