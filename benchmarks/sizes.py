"""Users' own data, small and at ten times the size."""

from collections.abc import Callable, Iterator
from pathlib import Path

import baselines
import numpy as np
from measure import Row, command, empty_cache, row, timed
from PIL import Image

from lossbook import mnist
from lossbook.chapter import notebooks
from lossbook.images import backbones, idx
from lossbook.images.embed import embed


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
    """Embedding 640×480 photos, less the time to load the network"""
    paths = _photos(scratch / "photos", 48)
    for backbone in backbones.TIMM_MODELS:
        backbones.load(backbone, baselines.DEVICE)  # Downloads the weights.
        loading, _ = timed(backbones.load, backbone, baselines.DEVICE)
        seconds, _ = timed(embed, paths, backbone)
        yield row(backbone, f"{len(paths) / (seconds - loading):.1f} images/s")


def scaling(scratch: Path) -> Iterator[Row]:
    """Ten times the work, with empty caches"""

    def papermill(chapter: str, **given: object) -> float:
        arguments = [word for name, value in given.items() for word in ("-p", name, value)]
        notebook = notebooks.chapter_path(chapter)
        return command("papermill", notebook, scratch / "out.ipynb", *arguments).seconds

    def dataset(count: int) -> float:
        _digits(folder := scratch / f"digits{count}", count)
        return papermill("softmax", dataset=folder, epochs=1)

    def width(size: int) -> float:
        return papermill("softmax", width=size, epochs=1)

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
        ("The softmax chapter at width {}", width, 8),
        ("run.embed on {} files", embed_files, 1000),
        ("run.embed on an array of {} images", embed_array, 6000),
        ("A saved DINOv2 model on {} photos", saved_model, 20),
    ]
    for work, measure, few in cases:
        seconds = []
        for size in (few, 10 * few):
            with empty_cache():
                seconds.append(measure(size))
        yield row(
            work.format(f"{few:,} and {10 * few:,}"), "{:.2f} s and {:.2f} s".format(*seconds)
        )
