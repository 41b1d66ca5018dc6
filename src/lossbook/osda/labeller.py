"""What the recipe learns: a fixed rule that labels each image on its own.

Features are kept at unit length, so a product is a cosine. Shapes: N images, K known classes,
D dimensions, and M images and R rejected clusters in the target that the rule was fitted to.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

NEIGHBOURS = 8
FAR, NEAR = 0.35, 0.65  # A neighbour's weight rises from 0 to 1 between these cosines.
OWN_WEIGHT = 0.5  # Of an image itself, beside the direction of its neighbourhood.
SHARPNESS = 24  # Turns a margin into the log-odds of known.


def neighbourhood(x: Tensor, others: Tensor) -> Tensor:
    """Each row of x, averaged with its nearest `others`. A row far from them all stays as it is."""
    count = min(NEIGHBOURS, len(others))
    found = [(part @ others.T).topk(count) for part in x.split(512)]  # Parts save memory.
    cosines = torch.cat([part.values for part in found])
    nearest = torch.cat([part.indices for part in found])
    weights = ((cosines - FAR) / (NEAR - FAR)).clamp(0, 1)
    total = x + F.embedding_bag(nearest, others, per_sample_weights=weights, mode="sum")
    return total / (1 + weights.sum(dim=1, keepdim=True))


def smooth(x: Tensor, memory: Tensor) -> Tensor:
    """Each row of x, moved most of the way to its neighbourhood in `memory`."""
    return F.normalize(F.normalize(neighbourhood(x, memory)) + OWN_WEIGHT * x)


class Labeller(NamedTuple):
    offset: Tensor  # (D,) what the target's images have in common
    whitening: Tensor  # (D, D)
    memory: Tensor  # (M, D) the target, smoothed
    directions: Tensor  # (K, D)
    bars: Tensor  # (K,)
    rivals: Tensor  # (R, D) nearness to any of these counts against every class

    def margins(self, features: Tensor) -> Tensor:
        """How far each image is above each class's bar: (N, K)."""
        x = F.normalize(features) - self.offset
        x = smooth(F.normalize(x @ self.whitening), self.memory)
        rival = (x @ self.rivals.T).amax(dim=1, keepdim=True)
        return x @ self.directions.T - rival - self.bars

    def decide(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's label, which is K where it clears no bar, and its p(unknown)."""
        margin, best = self.margins(features).double().max(dim=1)
        return torch.where(margin > 0, best, len(self.bars)), (-SHARPNESS * margin).sigmoid()
