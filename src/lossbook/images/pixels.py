"""From anyone's pictures or arrays to what a network takes.

How to do so is decided once, from the training data. Test images and later ones get the same
treatment, so no image's features depend on the images that come with it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from lossbook.core.errors import InputError
from lossbook.images.pictures import deep_pixels, open_image

CHUNK = 256  # Images converted at a time.
SAMPLE = 2_000_000  # Enough values of a channel to find its black and its white.
LUMA = torch.tensor([0.299, 0.587, 0.114]).view(3, 1, 1)


def read_files(paths: Sequence[Path], size: int, deep: bool) -> np.ndarray:
    """(N, 3, size, size): as bytes that a viewer would show or, if `deep`, the values as stored."""
    images = np.empty((len(paths), 3, size, size), np.float32 if deep else np.uint8)
    for row, path in enumerate(tqdm(paths, desc="Reading", unit="image", leave=False, delay=1)):
        values = deep_pixels(path) if deep else np.asarray(open_image(path))
        if values is None:
            raise InputError(f"{path} has 8 bits a pixel, and the training images have more")
        images[row] = resized(torch.from_numpy(values.astype(images.dtype)).movedim(2, 0), size)
    return images


def all_deep(paths: Sequence[Path]) -> bool:
    """Whether these pictures all have more than 8 bits, and so can share one scale."""
    return all(deep_pixels(path) is not None for path in paths)


def resized(images: Tensor, size: Any) -> Tensor:
    """The whole of each picture (..., H, W), squeezed into the square."""
    if images.shape[-2:] == (size, size):
        return images
    from torchvision.transforms.v2.functional import resize  # Slow to import. MNIST does without.

    return resize(images, [size, size], antialias=True)


def checked_array(array: np.ndarray, what: str) -> np.ndarray:
    """Images as (N, C, H, W), or vectors (N, D). `what` names the array in an error."""
    if array.dtype.kind not in "buif" or not np.isfinite(array).all():
        raise InputError(f"{what} must hold finite numbers only")
    if not array.size:
        raise InputError(f"{what} holds no images")
    if array.ndim == 2:
        return array
    stack = array[:, None] if array.ndim == 3 else array
    if stack.ndim == 4 and stack.shape[1] >= min(stack.shape[2:]):
        stack = stack.transpose(0, 3, 1, 2)
    if stack.ndim != 4 or min(stack.shape[2:]) <= max(stack.shape[1], 4):
        raise InputError(
            f"{what} has the shape {array.shape}. It must be (N, H, W), (N, H, W, C) or "
            "(N, C, H, W), for N pictures of at least 5 × 5 pixels, with fewer channels than that"
        )
    return stack


class Preparation(NamedTuple):
    """Maps `black` to 0 and `white` to 255, channel by channel, and resizes to `size`.

    For vectors, `black` and `white` lie a standard deviation to either side of the mean.
    """

    black: np.ndarray  # (C,)
    white: np.ndarray
    size: int | None  # None for vectors.
    stored: Literal["bytes", "floats", "other"]  # Floats are those of a few units at most.
    to_bytes: bool  # Whether bytes hold the result with no loss, in a quarter of the memory.

    @classmethod
    def of(cls, train: np.ndarray, size: int) -> Self:
        """What suits these training images (N, C, H, W), or vectors (N, D)."""
        if train.ndim == 2:
            mean = train.mean(axis=0, dtype=float)
            deviation = np.sqrt(train.var(axis=0, dtype=float).mean()) or 1
            return cls(mean - deviation, mean + deviation, None, "other", False)
        if train.shape[1] == 3 and (train == train[:, :1]).all():
            train = train[:, :1]
        channels = np.ones(train.shape[1])
        if train.dtype == np.uint8 and train.max() > 1:
            return cls(0 * channels, 255 * channels, size, "bytes", True)
        sample = train[:: 1 + train[:, 0].size // SAMPLE].astype(np.float32)
        black, white = np.array([_ends(sample[:, c]) for c in range(len(channels))]).T
        for usual in (1, 255):
            if train.min() >= 0 and train.max() <= usual and white.max() > usual / 2:
                black, white = 0 * channels, usual * channels
        scaled = (np.moveaxis(sample, 1, -1) - black) * (255 / (white - black))
        whole = np.abs(scaled - scaled.round().clip(0, 255)).max() < 0.01
        is_small = train.dtype.kind == "f" and max(white.max(), -black.min()) < 10
        return cls(black, white, size, "floats" if is_small else "other", bool(whole))

    def __call__(self, values: np.ndarray, what: str) -> Tensor:
        """(N, C, size, size), or vectors (N, D), on the scale of bytes."""
        if (values.ndim == 2) != (self.size is None):
            wanted = "images" if self.size else "vectors"
            raise InputError(f"{what} has the shape {values.shape}, and training had {wanted}")
        chunks = np.split(values, range(CHUNK, len(values), CHUNK))
        return torch.cat([self._prepared(chunk, what) for chunk in chunks])

    def check_alike(self, test: np.ndarray) -> None:
        """Refuse a test set that was saved on another scale, such as 0 to 255 beside 0 to 1."""
        if self.size and test.ndim == 4 and self.stored != "bytes" and test.dtype != np.uint8:
            own = self.of(test, self.size)
            ratio = (own.white - own.black).max() / (self.white - self.black).max()
            if not 1 / 50 < ratio < 50:
                raise InputError(
                    f"The test images span {ratio:.3g} times the range of the training images. "
                    "Save both on one scale"
                )

    def anything(self, images: Any) -> Tensor:
        """The same for a list of picture files, or for an array or a tensor."""
        images = [images] if isinstance(images, str | Path) else images
        if torch.is_tensor(images):
            images = (images.float() if images.is_floating_point() else images).numpy(force=True)
        if not all(isinstance(image, str | Path) for image in images):
            return self(checked_array(np.asarray(images), "The array"), "The array")
        if self.size is None:
            raise InputError("Training had feature vectors, so give those in place of pictures")

        def prepared(path: Path, size: int) -> Tensor:
            deep = self.stored != "bytes" and all_deep([path])
            return self(read_files([path], size, deep), str(path))

        return torch.cat([prepared(Path(path), self.size) for path in images])

    def _prepared(self, values: np.ndarray, what: str) -> Tensor:
        is_bytes = values.dtype == np.uint8
        if self.stored == "bytes" and is_bytes and values.shape[1] == len(self.black):
            return resized(torch.from_numpy(values.copy()), self.size)  # As below, but quick.
        x = self._with_channels(torch.from_numpy(values.astype(np.float32)), what)
        if self.size is None:
            return self._scaled(x)
        # Between bytes and floats of a few units, the type says which scale an image is on.
        if self.stored == "bytes" and not is_bytes or self.stored == "floats" and is_bytes:
            x = _as_bytes(x, what)
        else:
            x = self._scaled(x).clamp(-255, 510)  # One hot pixel must not swamp an image.
        return resized(x.round().clamp(0, 255).byte() if self.to_bytes else x, self.size)

    def _scaled(self, x: Tensor) -> Tensor:
        black, white = (torch.from_numpy(end).float() for end in (self.black, self.white))
        return ((x.movedim(1, -1) - black) * (255 / (white - black))).movedim(-1, 1).contiguous()

    def _with_channels(self, x: Tensor, what: str) -> Tensor:
        given, wanted = x.shape[1], len(self.black)
        if given == wanted:
            return x
        if self.size and (given, wanted) == (1, 3):
            return x.expand(-1, 3, -1, -1)
        if self.size and (given, wanted) == (3, 1):
            return (x * LUMA).sum(dim=1, keepdim=True)
        unit = "channels" if self.size else "dimensions"
        raise InputError(f"{what} has {given} {unit}, and training had {wanted}")


def _ends(values: np.ndarray) -> tuple[float, float]:
    """Black and white, which a few stray pixels cannot move, however large the background is."""
    background = float(np.median(values))
    rest = values[values != background]
    if not rest.size:
        return background, background + 1
    low, high = np.quantile(rest, [0.01, 0.99], method="nearest").tolist()
    return min(low, background), max(high, background)


def _as_bytes(x: Tensor, what: str) -> Tensor:
    """An image of another type than the training images must run from 0 to 255, or 0 to 1."""
    if x.min() < -0.1 or x.max() > 255.5:
        raise InputError(
            f"{what} has values from {x.min():g} to {x.max():g}, and the training images were "
            "bytes. Give values from 0 to 255, or from 0 to 1, that are not standardised"
        )
    brightest = x.amax(dim=(1, 2, 3), keepdim=True)
    return torch.where(brightest < 1.5, 255 * x, x)
