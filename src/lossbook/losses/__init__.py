"""Every loss of the book. Each works alone in any PyTorch loop.

Losses with state are modules, which save and load with `state_dict`. The rest are functions.
Shapes: B images, D feature dimensions, K classes.
"""

from lossbook.losses.boundary import bce, reverse_gradient, symmetric_kl, unknown_logit
from lossbook.losses.center import CenterLoss
from lossbook.losses.guards import IGNORE
from lossbook.losses.margins import ArcFaceLoss, CosFaceLoss, MarginLoss
from lossbook.losses.softmax import SoftmaxLoss
from lossbook.losses.triplet import squared_distances, triplet_loss

__all__ = [
    "IGNORE", "ArcFaceLoss", "CenterLoss", "CosFaceLoss", "MarginLoss", "SoftmaxLoss", "bce",
    "reverse_gradient", "squared_distances", "symmetric_kl", "triplet_loss", "unknown_logit",
]  # fmt: skip
