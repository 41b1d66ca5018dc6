"""Frozen networks that turn image files into feature vectors, each computed once."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from lossbook.core import cache, files, hardware
from lossbook.core.errors import InputError, check_names
from lossbook.core.runner import Tick, run_jobs
from lossbook.images.folders import find_images, left_out
from lossbook.images.pictures import open_image, own_limit
from lossbook.osda.data import FORMAT

Backbone = Callable[[Iterable[Image.Image]], np.ndarray]  # B images to (B, D) in float16.
TIMM_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "vgg16": ("vgg16.tv_in1k", {}),  # Keeps its last layer: the feature is fc8's 1,000 outputs.
    "resnet50": ("resnet50.tv_in1k", {"num_classes": 0}),
    "dinov2": ("vit_small_patch14_dinov2.lvd142m", {"num_classes": 0, "img_size": 224}),
}
BACKBONES = [*TIMM_MODELS, "pixels"]
SOURCE = cache.Source("images/embed.py", "images/pictures.py")
PACKAGES = "torch", "torchvision", "timm", "pillow", "pillow-heif"
BATCH = 4


def pixels(images: Iterable[Image.Image]) -> np.ndarray:
    """No network at all: the image in grey, at 14×14."""
    small = [np.asarray(image.convert("L").resize((14, 14))).ravel() for image in images]
    return (np.stack(small) / 255).astype(np.float16)


def transform(trained: dict[str, Any]) -> Callable[[Image.Image], torch.Tensor]:
    """An image to (3, 224, 224), resampled and standardised as when the weights were trained."""
    from torchvision import transforms  # Slow to import, as timm is.

    return transforms.Compose(
        [
            _trim,
            transforms.Resize(256, transforms.InterpolationMode(trained["interpolation"])),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize(trained["mean"], trained["std"]),
        ]
    )


def _trim(image: Image.Image) -> Image.Image:
    """Cut the ends off a thin strip, which resizing would make enormous. The crop drops them."""
    longest = 20 * min(image.size)
    x, y = (max(0, side - longest) // 2 for side in image.size)
    return image.crop((x, y, image.width - x, image.height - y))


def load(backbone: str, device: torch.device, weights: Path | None = None) -> Backbone:
    """A backbone by name, with weights from the Hugging Face hub unless a file is given."""
    if backbone == "pixels":
        return pixels
    import timm  # Slow to import, and cached features do without it.

    name, options = TIMM_MODELS[backbone]
    overlay = {"file": str(weights)} if weights else None
    try:
        model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # The hub client and the weight readers share no base class.
        failure = f"read from {weights}" if weights else "downloaded"
        raise InputError(
            f"The weights of {backbone} could not be {failure}: {str(error)[:300]}\n"
            f"Get model.safetensors from https://huggingface.co/timm/{name} on any machine, and "
            "give its path as `weights` (--weights on the command line)."
        ) from None
    dtype = torch.bfloat16 if hardware.native_bf16(device) else torch.float32
    layout = hardware.memory_format(device)
    model.eval().to(device, dtype, memory_format=layout)  # type: ignore[call-overload]
    prepare = transform(timm.data.resolve_model_data_config(model))
    turn = nullcontext() if device.type == "cpu" else threading.Lock()  # A GPU serves one thread.

    @torch.inference_mode()
    def features(images: Iterable[Image.Image]) -> np.ndarray:
        prepared = [prepare(image) for image in images]
        # Rounding depends on the size of a batch, so a short one is filled up.
        batch = torch.stack(prepared + prepared[:1] * (BATCH - len(prepared)))
        with turn:
            outputs = model(batch.to(device, dtype, memory_format=layout))
            return outputs[: len(prepared)].half().cpu().numpy()

    return features


def embed(
    paths: Sequence[Path], backbone: str, device: str = "auto", weights: Path | None = None
) -> np.ndarray:
    """(N, D) in float16. Features are cached by the image's content, not by its name or date."""
    check_names([backbone], BACKBONES, "backbone")
    target, paths = hardware.resolve(device), [Path(path) for path in paths]
    machine = target.type, hardware.native_bf16(target), [version(name) for name in PACKAGES]
    try:
        network = backbone, weights and files.sha256(Path(weights)), SOURCE.digest()
        entries = [cache.entry("features", files.sha256(path), network, machine) for path in paths]
    except OSError as error:
        raise InputError(f"Cannot read a file: {error}") from None
    path_of = dict(zip(entries, paths, strict=True))
    results = cache.Results(path_of, lambda entry: entry)

    def work(batch: list[Path], tick: Tick) -> None:
        images = (open_image(path_of[entry]) for entry in batch)
        for entry, feature in zip(batch, features(images), strict=True):
            results.add(entry, {"feature": feature})
        tick(len(batch))

    if todo := results.missing:
        features = load(backbone, target, weights)
        batches = [todo[start : start + BATCH] for start in range(0, len(todo), BATCH)]
        # Each core decodes and embeds batches of its own, so none waits for another.
        with own_limit():
            run_jobs(work, batches, len(todo), threads=1, device=target, doing="Embedding")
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
    files.write(out, files.npz_bytes(arrays, compressed=True))
    return len(paths)
