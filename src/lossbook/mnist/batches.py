"""What each step trains on: which images, and how they are augmented.

One generator draws all of this. No loss sees it, so under one seed all losses get the same batches.
"""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from lossbook.core import hardware
from lossbook.core.errors import InputError
from lossbook.losses import IGNORE

CLASSES_A_BATCH, IMAGES_A_BATCH = 32, 128  # Of a balanced batch.
SHEAR, SHIFT, WOBBLE = 0.15, 0.1, 0.1  # An image runs from −1 to 1.


def shuffled(count: int, size: int, generator: Generator) -> Iterator[Tensor]:
    """Endless full batches of row numbers, reshuffled for each pass over the images."""
    waiting = torch.empty(0, dtype=torch.long)
    while True:
        while len(waiting) < size:
            waiting = torch.cat([waiting, torch.randperm(count, generator=generator)])
        batch, waiting = waiting[:size], waiting[size:]
        yield batch


def balanced(labels: Tensor, generator: Generator) -> Iterator[Tensor]:
    """Endless batches of a few classes with several images each, so that triplets exist."""
    sizes = labels.unique(return_counts=True)[1]
    members = labels.argsort(stable=True).split(sizes.tolist())
    places = torch.arange(IMAGES_A_BATCH // min(CLASSES_A_BATCH, len(members)))
    while True:
        chosen = torch.randperm(len(members), generator=generator)[:CLASSES_A_BATCH]
        rows = []
        for own in (members[label] for label in chosen.tolist()):
            order = torch.rand(len(own), generator=generator).argsort()
            rows.append(own[order[places % len(own)]])  # A small class repeats its images.
        yield torch.cat(rows)


def mislabel(labels: Tensor, classes: int, share: float, generator: Generator) -> Tensor:
    """Give `share` of the images one of the wrong labels, at random. None gains a class."""
    wrong = (labels + torch.randint(1, classes, labels.shape, generator=generator)) % classes
    chosen = torch.randperm(len(labels), generator=generator) < round(share * len(labels))
    return torch.where(chosen & (labels != IGNORE), wrong, labels)


def flip_crop(images: Tensor, generator: Generator) -> Tensor:
    """Mirror half of the images (B, C, S, S), and shift each by up to an eighth of its side."""
    side, reach = images.shape[-1], images.shape[-1] // 8
    padded = F.pad(images, [reach] * 4, mode="reflect")
    corners = torch.randint(2 * reach + 1, (len(images), 2), generator=generator).tolist()
    crops = [x[:, i : i + side, j : j + side] for x, (i, j) in zip(padded, corners, strict=True)]
    mirrored = torch.rand(len(images), 1, 1, 1, generator=generator) < 0.5
    return torch.where(mirrored, torch.stack(crops).flip(-1), torch.stack(crops))


def distort(images: Tensor, generator: Generator) -> Tensor:
    """As another hand might draw them: a random affine map, and a smooth wobble. (B, C, S, S)."""
    count, side = len(images), images.shape[-1]
    noise = 2 * torch.rand(count, 2, 3, generator=generator) - 1
    maps = torch.eye(2, 3) + noise * torch.tensor([SHEAR, SHEAR, SHIFT])
    knots = F.affine_grid(maps, [count, 1, 4, 4], align_corners=True).movedim(-1, 1).contiguous()
    knots += WOBBLE * torch.randn(knots.shape, generator=generator)
    grid = F.interpolate(knots, side, mode="bilinear", align_corners=True).movedim(1, -1)
    return F.grid_sample(images, grid, align_corners=True)


AUGMENTS = {"flip_crop": flip_crop, "distort": distort}


def augmented(images: Tensor, augment: str | Callable | None, generator: Generator) -> Tensor:
    """A batch from 0 to 255, with its own draw for each image. A function sees one, from 0 to 1."""
    if augment is None:
        return images
    if isinstance(augment, str):
        return AUGMENTS[augment](images.float(), generator)
    with hardware.seeded(int(torch.randint(2**31, (), generator=generator)), hardware.CPU):
        results = [augment(image) for image in (images / 255).clamp(0, 1)]
    for result in results:
        if not torch.is_tensor(result) or not result.is_floating_point():
            found = getattr(result, "dtype", type(result).__name__)
            raise InputError(f"augment must return a tensor of floats from 0 to 1, not {found}")
        if result.shape != images.shape[1:]:
            shapes = f"{tuple(images.shape[1:])}, not {tuple(result.shape)}"
            raise InputError(f"augment must keep the image's shape {shapes}. See `size`.")
    batch = torch.stack(results).float()
    # Noise may overshoot a little. Test images are not augmented, so they would not be rescaled.
    if ((batch - 0.5).abs() > 1).float().mean() > 0.05:
        raise InputError("augment must keep values from 0 to 1: leave out any Normalize")
    return 255 * batch
