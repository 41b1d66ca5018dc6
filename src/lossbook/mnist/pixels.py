"""From anyone's pictures to what the networks take: bytes, (N, C, 28, 28), grey or in colour."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from lossbook.core.errors import InputError
from lossbook.images.pictures import open_image, to_bytes

SIDE = 28
CHANNELS = (1, 3, 4)
CHUNK = 256  # Images resized at a time.


def from_files(paths: Iterable[str | Path]) -> Tensor:
    """In colour."""
    images = [torch.empty(0, 3, SIDE, SIDE, dtype=torch.uint8)]
    for path in tqdm(list(paths), desc="Reading", unit="image", leave=False, delay=1):
        picture = torch.from_numpy(np.array(open_image(Path(path))))
        images.append(_resized(picture.permute(2, 0, 1)[None]))
    return torch.cat(images)


def from_array(array: np.ndarray, what: str) -> Tensor:
    """From (N, H, W), (N, H, W, C) or (N, C, H, W). `what` names the array in an error."""
    if array.dtype.kind not in "buif" or not np.isfinite(array).all():
        raise InputError(f"{what} must hold finite numbers only")
    stack = array[:, None] if array.ndim == 3 else array
    if stack.ndim == 4 and stack.shape[1] not in CHANNELS:
        stack = stack.transpose(0, 3, 1, 2)
    if stack.ndim != 4 or stack.shape[1] not in CHANNELS or min(stack.shape[2:]) <= max(CHANNELS):
        raise InputError(
            f"{what} has the shape {array.shape}. It must be (N, H, W), (N, H, W, C) or "
            "(N, C, H, W), for N pictures of at least 5 × 5 pixels, with 1, 3 or 4 channels"
        )
    if not len(stack):
        raise InputError(f"{what} holds no images")
    if stack.dtype != np.uint8 or stack.max() == 1:
        stack = to_bytes(stack)
    images = torch.tensor(np.ascontiguousarray(stack))
    return torch.cat([_resized(_on_white(chunk)) for chunk in images.split(CHUNK)])


def from_anything(images: Sequence[str | Path] | np.ndarray | Tensor) -> Tensor:
    if isinstance(images, str | Path):
        return from_files([images])
    if all(isinstance(image, str | Path) for image in images):
        return from_files(images)  # type: ignore[arg-type]
    return from_array(np.asarray(images), "The array of images")


def is_grey(images: Tensor) -> bool:
    return bool((images == images[:, :1]).all())


def with_channels(images: Tensor, channels: int) -> Tensor:
    if images.shape[1] == channels:
        return images
    if is_grey(images):
        return images[:, :1].repeat(1, channels, 1, 1)
    from torchvision.transforms.v2.functional import rgb_to_grayscale

    return rgb_to_grayscale(images)


def _on_white(images: Tensor) -> Tensor:
    """A fourth channel is opacity, as in a picture file."""
    if images.shape[1] < 4:
        return images
    opacity = images[:, 3:] / 255
    return (opacity * images[:, :3] + (1 - opacity) * 255).round().byte()


def _resized(images: Tensor) -> Tensor:
    """The whole picture, squeezed into the square."""
    if images.shape[2:] == (SIDE, SIDE):
        return images
    from torchvision.transforms.v2.functional import resize  # Slow to import. MNIST does without.

    return resize(images, [SIDE, SIDE], antialias=True)
