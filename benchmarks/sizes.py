"""Users' own data, small and at ten times the size."""

from collections.abc import Callable, Iterator
from pathlib import Path

import baselines
import numpy as np
from measure import Row, command, duration, empty_cache, race, timed
from PIL import Image

from lossbook import mnist, osda
from lossbook.chapter import notebooks
from lossbook.core import idx
from lossbook.images.embed import TIMM_MODELS, embed, load
from lossbook.labels import label


def _photos(folder: Path, count: int) -> list[Path]:
    """Distinct 640×480 JPEGs. Their content does not affect the time."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(list(folder.name.encode()))
    for number in range(count):
        pixels = random.integers(256, size=(24, 32, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((640, 480)).save(folder / f"{number}.jpg")
    return sorted(folder.iterdir())


def _digits(folder: Path, count: int) -> list[Path]:
    """MNIST images as PNG files in class folders."""
    images, labels = idx.mnist("train")
    paths = [folder / str(labels[number]) / f"{number}.png" for number in range(count)]
    for image, path in zip(images, paths, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return paths


def embedding(scratch: Path) -> Iterator[Row]:
    """Embedding 64 photographs of 640×480, against a timm loop. Both include loading the network"""
    paths = _photos(scratch / "photos" / "all", 64)
    for backbone in TIMM_MODELS:
        load(backbone, baselines.DEVICE)  # Downloads the weights.
        theirs, _ = timed(baselines.timm_loop, scratch / "photos", backbone)
        ours, _ = timed(embed, paths, backbone)
        yield race(label(backbone), ours, theirs)


def scaling(scratch: Path) -> Iterator[Row]:
    """Your own data, at a usual size and at ten times that, with empty caches"""

    def papermill(chapter: str, **given: object) -> float:
        arguments = [word for name, value in given.items() for word in ("-p", name, value)]
        notebook = notebooks.chapter_path(chapter)
        return command("papermill", notebook, scratch / "out.ipynb", *arguments).seconds

    def dataset(count: int) -> float:
        _digits(folder := scratch / f"digits{count}", count)
        return papermill("softmax", dataset=folder, epochs=1)

    def new_classes(count: int) -> float:
        images, labels = (array[:count] for array in idx.mnist("train"))
        np.savez(file := scratch / f"classes{count}.npz", images=images, labels=labels)
        return papermill("unseen", dataset=file, losses="center", steps=100)

    def sweep(count: int) -> float:
        features = np.random.default_rng(0).normal(size=(count, 384)).astype(np.float32)
        np.savez(scratch / f"x{count}.npz", x=features, y=features[:, :10].argmax(axis=1))
        settings = f"fixed: {{dataset: {scratch}/x{count}.npz}}\ngrid: {{lam: [0.01, 0.1]}}"
        (file := scratch / "sweep.yml").write_text(f"chapter: center_loss\n{settings}")
        return command("lossbook", "sweep", file, "--out", scratch / f"swept{count}").seconds

    def photographs(count: int) -> float:
        config = mnist.Config(network="resnet", size=32, augment="flip_crop", epochs=1)
        return timed(mnist.train_all, [config.replace(images=count)])[0]

    def labeller(count: int) -> float:
        office = osda.data.load("dinov2")
        random = np.random.default_rng(0)
        source = np.flatnonzero((office.domains == "dslr") & (office.classes < "l"))
        target = office.features[random.integers(len(office.domains), size=count)].numpy()
        matrix = np.r_[office.features[source], target + random.normal(0, 0.5, target.shape)]
        config, answers = osda.Config(loss="recipe"), {0: "unknown"}
        return timed(
            lambda: osda.train_on(matrix, office.classes[source], None, config, corrections=answers)
        )[0]

    [run] = mnist.train_all([mnist.Config(epochs=0.1, images=2000)])

    def embed_files(count: int) -> float:
        return timed(run.embed, _digits(scratch / f"files{count}", count))[0]

    def embed_array(count: int) -> float:
        return timed(run.embed, idx.mnist("train")[0][:count])[0]

    for name in ("a", "b"):
        _photos(scratch / "source" / name, 5)
    folders = {"source": scratch / "source", "target": _photos(scratch / "target", 5)[0].parent}
    papermill("your_images", **folders, out_dir=scratch / "fitted")

    def saved_model(count: int) -> float:
        _photos(folder := scratch / f"new{count}", count)
        return papermill("your_images", model=scratch / "fitted/model.npz", target=folder)

    cases: list[tuple[str, Callable[[int], float], int]] = [
        ("The softmax chapter on {} picture files", dataset, 2000),
        ("The unseen chapter on an .npz of {} images", new_classes, 5000),
        ("A sweep of two points on {} feature vectors", sweep, 5000),
        ("An epoch of the small ResNet, with flips and crops, on {} images", photographs, 500),
        ("The labeller, with an answer, on {} feature vectors", labeller, 5000),
        ("run.embed on {} files", embed_files, 1000),
        ("run.embed on an array of {} images", embed_array, 6000),
        ("A saved DINOv2 model on {} photos", saved_model, 20),
    ]
    for work, measure, few in cases:
        row = {"Work": work.format(f"{few:,}")}
        for heading, size in [("Time", few), ("Ten times the data", 10 * few)]:
            with empty_cache():
                row[heading] = duration(measure(size))
        yield row
