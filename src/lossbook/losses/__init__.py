"""Every loss of the book. Each works alone in any PyTorch loop.

Losses with state are modules, which save and load with `state_dict`. The rest are functions.
Shapes: B images, D feature dimensions, K classes.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class SoftmaxLoss(nn.Module):
    """L_S = −log softmax(Wx + b)_y, averaged over the batch. Give its weights to the optimiser."""

    def __init__(self, classes: int, width: int, bias: bool = False) -> None:
        super().__init__()
        self.classifier = nn.Linear(width, classes, bias=bias)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to a scalar."""
        return F.cross_entropy(self.classifier(features), labels)


class CenterLoss(nn.Module):
    """L_C = ½‖x − c_y‖², averaged over the batch (Wen et al., 2016).

    The centres are a buffer, which no optimiser sees. A call in training mode moves them.
    """

    centers: Tensor

    def __init__(self, classes: int, width: int, alpha: float = 0.5) -> None:
        super().__init__()
        if not 0 <= alpha <= 1:
            raise ValueError(f"alpha must be between 0 and 1, not {alpha}")
        self.alpha = alpha
        self.register_buffer("centers", torch.zeros(classes, width))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to a scalar."""
        loss = 0.5 * (features - self.centers[labels]).square().sum(dim=1).mean()
        if self.training:
            self.update(features, labels)
        return loss

    @torch.no_grad()
    def update(self, features: Tensor, labels: Tensor) -> None:
        """Δc_j = Σ_{i: y_i = j} (c_j − x_i) / (1 + n_j), then c_j ← c_j − α Δc_j."""
        n = labels.new_zeros(len(self.centers)).index_add_(0, labels, torch.ones_like(labels))
        delta = (self.centers[labels] - features) / (1 + n[labels, None])
        self.centers.index_add_(0, labels, -self.alpha * delta.to(self.centers.dtype))


def squared_distances(features: Tensor) -> Tensor:
    """‖x_i − x_j‖² for every pair, in at least single precision: (B, D) to (B, B)."""
    x = features.to(torch.promote_types(features.dtype, torch.float32))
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
        raise ValueError(f"mining must be 'semi-hard', 'all' or 'hardest', not {mining!r}")
    if not margin > 0:
        raise ValueError(f"margin must be above 0, not {margin}")
    d = squared_distances(F.normalize(features) if normalize else features)
    same = labels[:, None] == labels
    positives, negatives = same.sum(dim=1) - 1, (~same).sum(dim=1)

    # A row for each anchor: positives farthest first, negatives nearest first.
    # The padding is out of reach of the margin, so it costs nothing.
    d_ap = d.masked_fill(~same | torch.eye(len(d), dtype=torch.bool, device=d.device), -margin - 1)
    d_ap = d_ap.topk(max(int(positives.max()), 1)).values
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
    sums = F.pad(d_an.cumsum(dim=1), (1, 0))
    total = (stop - start) * (d_ap + margin) - (sums.gather(1, stop) - sums.gather(1, start))
    return total.sum() / triplets.clamp(min=1)


def unknown_logit(logits: Tensor) -> Tensor:
    """z = logit p, where p is the softmax probability of the last class: (B, K+1) to (B,)."""
    return logits[..., -1] - logits[..., :-1].logsumexp(dim=-1)


def _check_boundary(t: float) -> None:
    if not 0 < t < 1:
        raise ValueError(f"t must be strictly between 0 and 1, not {t}")


def bce(z: Tensor, t: float = 0.5) -> Tensor:
    """−t log p − (1−t) log(1−p) for each z = logit p (Saito et al., 2018)."""
    _check_boundary(t)
    return F.softplus(z) - t * z


def symmetric_kl(z: Tensor, t: float = 0.5) -> Tensor:
    """KL(t‖p) + KL(p‖t) for each z = logit p (Fu et al., 2019)."""
    _check_boundary(t)
    return (z.sigmoid() - t) * (z - math.log(t / (1 - t)))


def reverse_gradient(x: Tensor, coefficient: float = 1.0) -> Tensor:
    """x on the way forward; on the way back, the gradient times −coefficient."""
    return x.detach() - coefficient * (x - x.detach())
