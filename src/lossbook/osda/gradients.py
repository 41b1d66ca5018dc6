"""Boundary losses as functions of p(unknown)."""

from collections.abc import Iterable

import numpy as np
import torch

from lossbook.osda.training import BoundaryLoss


def curves(
    losses: Iterable[BoundaryLoss], p: np.ndarray, t: float
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By name, each loss's values at p and its gradients with respect to z = logit p."""
    found = {}
    for loss in losses:
        z = torch.tensor(p).logit().requires_grad_()
        values = loss(z, t)
        [gradients] = torch.autograd.grad(values.sum(), z)
        found[loss.__name__] = values.detach().numpy(), gradients.numpy()
    return found
