"""What the open-set game needs beside a boundary loss."""

from torch import Tensor


def unknown_logit(logits: Tensor) -> Tensor:
    """z = logit p, where p is the softmax probability of the last class: (B, K+1) to (B,)."""
    return logits[..., -1] - logits[..., :-1].logsumexp(dim=-1)


def reverse_gradient(x: Tensor, coefficient: float = 1.0) -> Tensor:
    """x on the way forward; on the way back, the gradient times −coefficient."""
    return x.detach() - coefficient * (x - x.detach())
