"""Triplet loss: an anchor should be nearer to its own class than to any other."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook.core.errors import InputError
from lossbook.losses.guards import at_least_single, checked, never_empty, unit


def squared_distances(features: Tensor) -> Tensor:
    """‖x_i − x_j‖² for every pair, in at least single precision: (B, D) to (B, B)."""
    x = at_least_single(features)
    x = x - x[:1].detach()  # Far from the origin, the subtraction below would lose every digit.
    with torch.autocast(x.device.type, enabled=False):
        squares = x.square().sum(dim=1)
        return torch.addmm(squares[:, None] + squares, x, x.T, alpha=-2)


def triplet_loss(
    features: Tensor,
    labels: Tensor,
    margin: float = 0.2,
    mining: str = "semi-hard",
    normalize: bool = True,
) -> Tensor:
    """max(0, d(a,p) − d(a,n) + margin), averaged over the mined triplets (Schroff et al., 2015).

    features (B, D) and labels (B,) to a scalar, which is 0 where no triplet is mined.
    """
    if mining not in ("semi-hard", "all", "hardest"):
        raise InputError(f"mining must be 'semi-hard', 'all' or 'hardest', not {mining!r}")
    if not 0 < margin < math.inf:
        raise InputError(f"margin must be a number above 0, not {margin}")
    x, y = never_empty(*checked(features, labels))
    d = squared_distances(unit(x) if normalize else x)
    d = d + 0 * x.detach().sum()  # A row that overflowed shows in the loss, mined or not.
    same = y[:, None] == y
    positives, negatives = same.sum(dim=1) - 1, (~same).sum(dim=1)
    most_positives = max(int(positives.max()), 1)

    # A row for each anchor: positives farthest first, negatives nearest first.
    # The padding is out of reach of the margin, so it costs nothing.
    d_ap = d.masked_fill(~same | torch.eye(len(d), dtype=torch.bool, device=d.device), -margin - 1)
    d_ap = d_ap.topk(most_positives).values
    d_an = d.masked_fill(same, math.inf).sort().values

    if mining == "hardest":
        total = F.relu(d_ap[:, 0] - d_an[:, 0] + margin).sum()
        return total / (positives > 0).sum().clamp(min=1)

    # The negatives that cost a pair anything are one stretch of the sorted row, so running
    # sums add them up without ever listing the B³ triplets.
    stop = torch.searchsorted(d_an, d_ap + margin)
    if mining == "semi-hard":
        start = torch.searchsorted(d_an, d_ap, right=True).minimum(stop)
        triplets = (stop - start).sum()
    else:
        start = torch.zeros_like(stop)
        triplets = (positives * negatives).sum()
    sums = F.pad(d_an, (1, 0)).cumsum(dim=1)
    total = (stop - start) * (d_ap + margin) - (sums.gather(1, stop) - sums.gather(1, start))
    return total.sum() / triplets.clamp(min=1)
