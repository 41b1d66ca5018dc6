"""What the open-set game needs beside a boundary loss."""

from torch import Tensor

from lossbook.core.errors import InputError
from lossbook.losses.precision import at_least_single


def unknown_logit(logits: Tensor) -> Tensor:
    """z = logit p, where p is the softmax probability of the last class: (B, K+1) to (B,)."""
    if logits.ndim == 0 or logits.shape[-1] < 2:
        raise InputError(f"Logits must have the shape (B, K+1), not {tuple(logits.shape)}.")
    logits = at_least_single(logits)
    return logits[..., -1] - logits[..., :-1].logsumexp(dim=-1)


def reverse_gradient(x: Tensor, coefficient: float = 1.0) -> Tensor:
    """x on the way forward; on the way back, the gradient times −coefficient."""
    return x.detach() - coefficient * (x - x.detach())
