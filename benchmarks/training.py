"""Training and the losses, against their baselines."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import baselines
import torch
from measure import Row, median_milliseconds, python, row, timed
from sklearn.neighbors import KNeighborsClassifier

from lossbook import losses, mnist, osda
from lossbook.osda.office31 import TASKS


def _in_a_new_process(**settings: object) -> tuple[float, float]:
    """Seconds from start to exit, and the accuracy."""
    cost = python(
        "from lossbook import mnist\n"
        f"[run] = mnist.train_all([mnist.Config(loss='center', lam=1, **{settings})])\n"
        "print('\\n', run['accuracy'])"
    )
    return cost.seconds, float(cost.output.split()[-1])


def center(scratch: Path) -> Iterator[Row]:
    """Center loss to 98.5% on MNIST"""
    needed, each = baselines.port_epochs(98.5), baselines.port_epoch_seconds()
    port = needed * each
    yield row("The port, extrapolated", f"{needed} epochs × {each:.0f} s = {port:.0f} s")
    for length, epochs in [("one epoch", 1), ("half an epoch", 0.5)]:
        seconds, accuracy = _in_a_new_process(network="lenets++", epochs=epochs)
        ratio = f"{port / seconds:.0f}× the extrapolated port"
        outcome = ratio if accuracy >= 98.5 else "short of the port"
        yield row(f"LeNets++, {length}", f"{accuracy:.2f}% in {seconds:.0f} s: {outcome}")
    for seed in range(3):
        seconds, accuracy = _in_a_new_process(epochs=1.25, seed=seed)
        ratio = f"{port / seconds:.0f}× the extrapolated port, with a smaller network"
        yield row(f"The small network, seed {seed}", f"{accuracy:.2f}% in {seconds:.1f} s: {ratio}")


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
    """Adaptation: 6 tasks × 2 losses × 5 seeds on VGG-16 features, and the recipe"""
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
        yield row(f"The recipe, six tasks, {backbone}", f"{seconds:.1f} s")


def _race(ours: Callable, theirs: Callable, shape: tuple[int, int], classes: int) -> str:
    torch.manual_seed(0)
    x, y = torch.randn(shape, requires_grad=True), torch.randint(classes, shape[:1])
    fast = median_milliseconds(lambda: ours(x, y).backward(), 50)
    slow = median_milliseconds(lambda: theirs(x, y).backward(), 9)
    return f"{fast:.2f} ms against {slow:.1f} ms: {slow / fast:.1f}×"


def loss_steps(scratch: Path) -> Iterator[Row]:
    """The losses alone, forward and backward"""
    port = partial(baselines.center_loss, centers=torch.randn(10_000, 512, requires_grad=True))
    measured = _race(losses.CenterLoss(10_000, 512), port, (256, 512), 10_000)
    yield row("Center loss, 256 × 512, 10,000 classes", measured)
    for size in (128, 512):
        measured = _race(losses.triplet_loss, baselines.triplet_loss, (size, 2), 10)
        yield row(f"Semi-hard triplet loss, {size} × 2", measured)
    cost = python(
        "import torch; from lossbook.losses import triplet_loss\n"
        "x, y = torch.randn(1800, 128, requires_grad=True), torch.randint(45, [1800])\n"
        "for _ in range(10): triplet_loss(x, y).backward()"
    )
    yield row("The same, 1,800 × 128", f"{cost.gigabytes:.2f} GB, with torch itself")
