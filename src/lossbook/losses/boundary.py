"""Boundary losses, which hold p(unknown) at the boundary t.

Each takes z = logit p and t, and gives a loss for each z. `osda/config.py` lists them by name.
"""

import math

import torch.nn.functional as F
from torch import Tensor

from lossbook.losses.checks import checked_boundary


def bce(z: Tensor, t: float = 0.5) -> Tensor:
    """−t log p − (1−t) log(1−p) for each z = logit p (Saito et al., 2018)."""
    z = checked_boundary(z, t)
    return F.softplus(z) - t * z


def symmetric_kl(z: Tensor, t: float = 0.5) -> Tensor:
    """KL(t‖p) + KL(p‖t) for each z = logit p (Fu et al., 2019)."""
    z = checked_boundary(z, t)
    return (z.sigmoid() - t) * (z - math.log(t / (1 - t)))
