"""Frozen networks that turn images into feature vectors."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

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
    model.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # Resize to 256, centre crop 224, with the colour statistics that the weights were trained on.
    settings = timm.data.resolve_model_data_config(model)
    prepare = timm.data.create_transform(**settings | {"input_size": 224, "crop_pct": 224 / 256})

    @torch.inference_mode()
    def features(images: Iterable[Image.Image]) -> np.ndarray:
        batch = torch.stack([prepare(image) for image in images])
        return model(batch.to(device, memory_format=torch.channels_last)).half().cpu().numpy()

    return features
