"""From 136 characters to an endless stream of batches, the same for every loss."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

CLASSES_A_BATCH, DRAWINGS_A_CLASS = 32, 4
SHEAR, SHIFT, WOBBLE = 0.15, 0.1, 0.1  # An image runs from −1 to 1.


def turned(characters: Tensor) -> Tensor:
    """Each quarter turn and its mirror image is a class of its own: (K, ...) to (8K, ...)."""
    sides = [characters, characters.flip(-1)]
    return torch.cat([side.rot90(turns, dims=(-2, -1)) for side in sides for turns in range(4)])


def distorted(images: Tensor, generator: torch.Generator) -> Tensor:
    """As another hand might draw them: a random affine map, and a smooth wobble. (B, 1, S, S)."""
    count, size = len(images), images.shape[-1]
    noise = 2 * torch.rand(count, 2, 3, generator=generator) - 1
    maps = torch.eye(2, 3) + noise * torch.tensor([SHEAR, SHEAR, SHIFT])
    knots = F.affine_grid(maps, [count, 1, 4, 4], align_corners=True).movedim(-1, 1).contiguous()
    knots += WOBBLE * torch.randn(knots.shape, generator=generator)
    grid = F.interpolate(knots, size, mode="bilinear", align_corners=True).movedim(1, -1)
    return F.grid_sample(images, grid, align_corners=True)


def stream(classes: Tensor, generator: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    """Images and labels from (K, N, 1, S, S). Each image has a positive, as triplets need one."""
    while True:
        labels = torch.randperm(len(classes), generator=generator)[:CLASSES_A_BATCH]
        shuffled = torch.rand(len(labels), classes.shape[1], generator=generator).argsort(dim=1)
        images = classes[labels[:, None], shuffled[:, :DRAWINGS_A_CLASS]].flatten(0, 1)
        yield distorted(images, generator), labels.repeat_interleave(DRAWINGS_A_CLASS)
