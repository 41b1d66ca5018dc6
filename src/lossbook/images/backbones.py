"""Frozen networks that turn images into feature vectors."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from lossbook.core import hardware
from lossbook.core.errors import InputError

Backbone = Callable[[Iterable[Image.Image]], np.ndarray]  # B images to (B, D) in float16.
TIMM_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "vgg16": ("vgg16.tv_in1k", {}),  # Keeps its last layer: the feature is fc8's 1,000 outputs.
    "resnet50": ("resnet50.tv_in1k", {"num_classes": 0}),
    "dinov2": ("vit_small_patch14_dinov2.lvd142m", {"num_classes": 0, "img_size": 224}),
}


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
    layout = hardware.memory_format(device)
    model.eval().to(device, memory_format=layout)  # type: ignore[call-overload]
    prepare = transform(timm.data.resolve_model_data_config(model))

    @torch.inference_mode()
    def features(images: Iterable[Image.Image]) -> np.ndarray:
        batch = torch.stack([prepare(image) for image in images])
        return model(batch.to(device, memory_format=layout)).half().cpu().numpy()

    return features
