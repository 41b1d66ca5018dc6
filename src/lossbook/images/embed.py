"""Feature vectors for image files, each computed once."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from tqdm import tqdm

from lossbook.core import cache, files, hardware, npz
from lossbook.core.errors import InputError
from lossbook.images import backbones
from lossbook.images.folders import find_images, left_out
from lossbook.images.pictures import open_image
from lossbook.osda.data import FORMAT

SOURCE = cache.Source("images/backbones.py", "images/pictures.py")
PACKAGES = "torch", "torchvision", "timm", "pillow", "pillow-heif"
BATCH = 8


def embed(
    paths: Sequence[Path], backbone: str, device: str = "auto", weights: Path | None = None
) -> np.ndarray:
    """(N, D) in float16. Features are cached by the image's content, not by its name or date."""
    target = hardware.resolve(device)
    versions = [version(package) for package in PACKAGES]
    recipe = backbone, weights and files.sha256(weights), SOURCE.digest(), target.type, versions
    try:
        entries = [cache.entry("features", files.sha256(path), recipe) for path in paths]
    except OSError as error:
        raise InputError(f"Cannot read an image: {error}") from None
    path_of = dict(zip(entries, paths, strict=True))
    results = cache.Results(path_of, lambda entry: entry)

    if todo := results.missing:
        features = backbones.load(backbone, target, weights)
        with tqdm(total=len(todo), desc="Embedding", unit="image", leave=False, delay=1) as bar:
            for start in range(0, len(todo), BATCH):
                batch = todo[start : start + BATCH]
                images = (open_image(path_of[entry]) for entry in batch)
                for entry, feature in zip(batch, features(images), strict=True):
                    results.add(entry, {"feature": feature})
                bar.update(len(batch))
    return np.stack([results.found[entry]["feature"] for entry in entries])


def embed_folder(
    folder: Path, backbone: str, out: Path, device: str = "auto", weights: Path | None = None
) -> int:
    """Write the features of every image below `folder` to `out`, and return their number."""
    paths = find_images(folder)
    note = left_out(folder)
    if not paths:
        raise InputError(f"{folder} holds no images. {note}")
    if note:
        print(note)
    files.check_writable(out.parent)
    features = embed(paths, backbone, device, weights)
    names = [path.relative_to(folder).as_posix() for path in paths]
    arrays = {"format": FORMAT, "backbone": backbone, "paths": names, "features": features}
    files.write(out, npz.as_bytes(arrays, compressed=True))
    return len(paths)
