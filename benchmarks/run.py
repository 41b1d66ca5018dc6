"""Times the book against its baselines, and writes data/benchmarks.json."""

import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import baselines
import numpy as np
import torch
from measure import Row, command, empty_cache, row, timed
from PIL import Image

from lossbook import losses, mnist, osda
from lossbook.chapter import notebooks
from lossbook.core import files, hardware
from lossbook.core.errors import check_names
from lossbook.images import backbones
from lossbook.images.embed import embed
from lossbook.mnist import data, training
from lossbook.osda.office31 import TASKS
from lossbook.site import scaffold


def _accuracy(config: mnist.Config) -> float:
    network, objective, _ = training.fit(config, lambda steps: None)
    test = data.load("t10k")
    weights = objective.softmax.classifier.weight.detach().cpu().numpy()
    scores = training.features(network, test.images) @ weights.T
    return mnist.measures.accuracy(scores, test.labels.numpy())


def mnist_part(scratch: Path) -> Iterator[Row]:
    """Center loss to 98.5% on MNIST"""
    epochs, each = baselines.port_epochs(98.5), baselines.port_epoch_seconds()
    yield row("The port", f"{epochs} epochs × {each:.0f} s = {epochs * each:.0f} s")
    for network, goal in [("small", 150), ("lenets++", 20)]:
        seconds, accuracy = timed(_accuracy, mnist.Config(loss="center", lam=1, network=network))
        ratio = epochs * each / seconds
        measured = f"{accuracy:.2f}% in {seconds:.0f} s: {ratio:.1f}×"
        yield row(network, measured, f"98.5%, ≥ {goal}×", accuracy >= 98.5 and ratio >= goal)
    if baselines.DEVICE.type == "cuda":
        met = accuracy >= 99 and seconds <= 2
        yield row("lenets++, on this GPU", f"{accuracy:.2f}% in {seconds:.1f} s", "99%, ≤ 2 s", met)


def osda_part(scratch: Path) -> Iterator[Row]:
    """Adaptation: 6 tasks × 2 losses × 5 seeds on VGG-16 features, and the recipe"""
    tasks = [osda.Config(task=task) for task in TASKS]
    baselines.adapt(tasks[0].replace(steps=20))
    theirs = 10 * sum(timed(baselines.adapt, config)[0] for config in tasks)
    both = [config.replace(loss=loss) for config in tasks for loss in ("bce", "symmetric_kl")]
    ours, _ = timed(osda.train_all, [c.replace(seed=seed) for c in both for seed in range(5)])
    goal = 2 if baselines.DEVICE.type == "cpu" else 20
    measured = f"{ours:.0f} s against {theirs:.0f} s: {theirs / ours:.1f}×"
    yield row("60 runs of 1,000 steps", measured, f"≥ {goal}×", theirs / ours >= goal)
    for backbone in ("dinov2", "resnet50"):
        configs = [c.replace(loss="recipe", backbone=backbone, split="twenty") for c in tasks]
        seconds, _ = timed(osda.train_all, configs)
        yield row(f"The recipe, six tasks, {backbone}", f"{seconds:.1f} s", "≤ 60 s", seconds <= 60)


def triplet_part(scratch: Path) -> Iterator[Row]:
    """Semi-hard triplet loss, forward and backward, on 2-D features of ten classes"""

    def milliseconds(loss: Callable[..., torch.Tensor], size: int) -> float:
        torch.manual_seed(0)
        x, y = torch.randn(size, 2, requires_grad=True), torch.randint(10, [size])
        repeats = range(100 if size < 200 else 7)
        return 1000 * statistics.median(timed(lambda: loss(x, y).backward())[0] for _ in repeats)

    for size, goal in [(128, 2), (512, 10)]:
        ours, theirs = (
            milliseconds(f, size) for f in (losses.triplet_loss, baselines.triplet_loss)
        )
        measured = f"{ours:.1f} ms against {theirs:.1f} ms: {theirs / ours:.1f}×"
        yield row(f"Batch {size}", measured, f"≥ {goal}×", theirs / ours >= goal)
    code = (
        "import torch; from lossbook.losses import triplet_loss\n"
        "x, y = torch.randn(1800, 128, requires_grad=True), torch.randint(45, [1800])\n"
        "for _ in range(10): triplet_loss(x, y).backward()"
    )
    memory = command(sys.executable, "-c", code).gigabytes
    yield row("Batch 1,800 at 128-D", f"{memory:.2f} GB, with torch itself", "< 1 GB", memory < 1)


def commands_part(scratch: Path) -> Iterator[Row]:
    """Commands, from start to exit"""
    (scratch / "bad.yml").write_text("chapter: osda\ngrid: {t: [0.5, 2]}")
    rejected = command("lossbook", "sweep", scratch / "bad.yml", "--out", scratch / "no", status=1)
    for work, cost in [
        ("lossbook --help", command("lossbook", "--help")),
        ("A rejected sweep file", rejected),
    ]:
        yield row(work, f"{cost.seconds:.2f} s", "≤ 1 s", cost.seconds <= 1)
    with empty_cache():
        chapter = notebooks.chapter_path("center_loss")
        seconds = command("papermill", chapter, scratch / "out.ipynb").seconds
    yield row("papermill center_loss, empty cache", f"{seconds:.0f} s", "≤ 45 s", seconds <= 45)
    scaffold.init(scratch / "book")
    with empty_cache():
        for state, goal in [("empty", 300), ("full", 90)]:
            seconds, memory = command("lossbook", "build", scratch / "book")
            measured, met = f"{seconds:.0f} s, {memory:.1f} GB", seconds <= goal and memory <= 4
            yield row(f"lossbook build, {state} cache", measured, f"≤ {goal} s, ≤ 4 GB", met)


def tests_part(scratch: Path) -> Iterator[Row]:
    """The test suite, once installed"""
    seconds = command("make", "-C", files.ROOT, "test").seconds
    yield row("make test", f"{seconds:.0f} s", "≤ 300 s", seconds <= 300)


def _photos(folder: Path, count: int) -> list[Path]:
    """Distinct 640×480 JPEGs. Their content does not affect the time."""
    folder.mkdir()
    random = np.random.default_rng(count)
    for number in range(count):
        pixels = random.integers(256, size=(24, 32, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((640, 480)).save(folder / f"{number}.jpg")
    return sorted(folder.iterdir())


def embed_part(scratch: Path) -> Iterator[Row]:
    """Embedding 640×480 photos, less the time to load the network"""
    paths = _photos(scratch / "photos", 48)
    for backbone in backbones.TIMM_MODELS:
        backbones.load(backbone, baselines.DEVICE)  # Downloads the weights.
        loading, _ = timed(backbones.load, backbone, baselines.DEVICE)
        seconds, _ = timed(embed, paths, backbone)
        yield row(backbone, f"{len(paths) / (seconds - loading):.1f} images/s")


def scaling_part(scratch: Path) -> Iterator[Row]:
    """Ten times the work, through the commands. A sweep's points here do no training"""

    def seeds(count: int) -> list[object]:
        given = {"seeds": list(range(count)), "epochs": 0.2, "images": 20_000}
        return ["papermill", notebooks.chapter_path("softmax"), scratch / "o.ipynb", "-y", given]

    def images(count: int) -> list[object]:
        _photos(folder := scratch / f"images{count}", count)
        return ["lossbook", "embed", folder, "--backbone", "resnet50", "--out", folder / "o.npz"]

    def points(count: int) -> list[object]:
        values = np.linspace(0.1, 0.9, count).tolist()
        (file := scratch / "sweep.yml").write_text(
            f"chapter: boundary_losses\ngrid: {{t: {values}}}"
        )
        return ["lossbook", "sweep", file, "--out", scratch / f"sweep{count}"]

    for make, few in [(seeds, 2), (images, 24), (points, 2)]:
        with empty_cache():
            small = command(*make(few))
        with empty_cache():
            large = command(*make(10 * few))
        measured = (
            f"{small.seconds:.0f} s to {large.seconds:.0f} s, "
            f"{small.gigabytes:.2f} GB to {large.gigabytes:.2f} GB"
        )
        met = large.seconds <= 10 * small.seconds and large.gigabytes <= 1.25 * small.gigabytes
        yield row(
            f"{few} to {10 * few} {make.__name__}",
            measured,
            "≤ 10× the time, ≤ 1.25× the memory",
            met,
        )
    grid = "fixed: {images: 200, epochs: 1}\ngrid: {lam: [0, 0.01, 0.1, 1]}"
    (scratch / "real.yml").write_text(f"chapter: center_loss\n{grid}")
    cost = command("lossbook", "sweep", scratch / "real.yml", "--out", scratch / "real")
    yield row("Overhead for each point of a center_loss sweep", f"{cost.seconds / 4:.1f} s")


PARTS = {
    part.__name__.removesuffix("_part"): part
    for part in [
        mnist_part,
        osda_part,
        triplet_part,
        commands_part,
        tests_part,
        embed_part,
        scaling_part,
    ]
}


def main(names: list[str]) -> None:
    check_names(names, PARTS, "part")
    path = files.data_path("benchmarks.json")
    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as scratch, empty_cache():
            rows = list(PARTS[name](Path(scratch)))
        print(name, *(" | ".join(found.values()) for found in rows), sep="\n  ", flush=True)
        report = json.loads(path.read_bytes())
        report[name] = {
            "title": PARTS[name].__doc__,
            "hardware": hardware.describe(baselines.DEVICE),
            "torch": torch.__version__,
            "rows": rows,
        }
        ordered = {part: report[part] for part in PARTS if part in report}
        files.write(path, json.dumps(ordered, indent=1, ensure_ascii=False).encode() + b"\n")


if __name__ == "__main__":
    main(sys.argv[1:])
