"""Boundary losses, which hold p(unknown) at the boundary t, and what adversarial training adds.

Each takes z = logit p and t, and gives a loss for each z. `osda/config.py` lists them by name.
"""

import math

import torch.nn.functional as F
from torch import Tensor

from lossbook.core.errors import InputError
from lossbook.losses.guards import at_least_single, checked_boundary


def bce(z: Tensor, t: float = 0.5) -> Tensor:
    """−t log p − (1−t) log(1−p) for each z = logit p (Saito et al., 2018)."""
    z = checked_boundary(z, t)
    return F.softplus(z) - t * z


def symmetric_kl(z: Tensor, t: float = 0.5) -> Tensor:
    """KL(t‖p) + KL(p‖t) for each z = logit p (Fu et al., 2019)."""
    z = checked_boundary(z, t)
    return (z.sigmoid() - t) * (z - math.log(t / (1 - t)))


def unknown_logit(logits: Tensor) -> Tensor:
    """z = logit p, where p is the softmax probability of the last class: (B, K+1) to (B,)."""
    if logits.ndim == 0 or logits.shape[-1] < 2:
        raise InputError(f"Logits must have the shape (B, K+1), not {tuple(logits.shape)}.")
    logits = at_least_single(logits)
    return logits[..., -1] - logits[..., :-1].logsumexp(dim=-1)


def reverse_gradient(x: Tensor, coefficient: float = 1.0) -> Tensor:
    """x on the way forward; on the way back, the gradient times −coefficient."""
    return x.detach() - coefficient * (x - x.detach())
