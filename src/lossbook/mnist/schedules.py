"""The two ways to optimise: our short schedule, and the schedule of Wen's released code."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Update = Callable[[int], None]  # Takes the step's number, and applies the current gradients.

MUON_FACTOR, MUON_MOMENTUM = 10, 0.8
WARM_UP = 0.1


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1, by the Newton-Schulz steps of Muon (Jordan et al.)."""
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def short(network: nn.Module, head: nn.Module, steps: int, peak: float, factor: float) -> Update:
    """Muon for the hidden layers' matrices and AdamW for the rest. The rate rises, then falls to 0.

    `head` holds the loss's own weights, whose rate is `factor` times the network's.
    torch's own Muon takes no convolutions, and needs bf16 and torch 2.9.
    """
    hidden = [p for p in network.parameters() if p.ndim > 1][:-1]
    momenta = {p: torch.zeros_like(p) for p in hidden}
    groups = [
        {"params": [p for p in network.parameters() if p not in momenta], "factor": 1},
        {"params": list(head.parameters()), "factor": factor},
    ]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)  # type: ignore[arg-type]

    @torch.no_grad()
    def update(step: int) -> None:
        rising, falling = (step + 1) / steps, 1 - step / steps
        rate = peak * min(rising / WARM_UP, 1, falling / (1 - WARM_UP))
        for group in adam.param_groups:
            group["lr"] = rate * group["factor"]
        adam.step()
        for weight, momentum in momenta.items():
            if weight.grad is None:  # It is frozen.
                continue
            momentum.mul_(MUON_MOMENTUM).add_(weight.grad)
            nesterov = weight.grad.add(momentum, alpha=MUON_MOMENTUM).flatten(1)
            weight.sub_(MUON_FACTOR * rate * orthogonalise(nesterov).view(weight.shape))

    return update


def authors(network: nn.Module, head: nn.Module, steps: int, peak: float) -> Update:
    """SGD, with the rate ×0.8 at steps 5,000 and 8,000 of 10,000, and the gradient clipped."""
    weights = [*network.parameters(), *head.parameters()]
    sgd = torch.optim.SGD(weights, peak, momentum=0.9, weight_decay=5e-4)

    def update(step: int) -> None:
        drops = sum(step >= share * steps for share in (0.5, 0.8))
        sgd.param_groups[0]["lr"] = peak * 0.8**drops
        nn.utils.clip_grad_norm_(weights, 10)
        sgd.step()

    return update
