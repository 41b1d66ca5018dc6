"""Center loss: each feature is drawn to the centre of its class."""

import torch
from torch import Tensor

from lossbook.core.errors import InputError
from lossbook.losses.checks import checked, without_overflow
from lossbook.losses.precision import FullPrecisionModule
from lossbook.losses.state import from_all_processes, look_up


class CenterLoss(FullPrecisionModule):
    """L_C = ½‖x − c_y‖², averaged over the batch (Wen et al., 2016).

    The centres are a buffer, which no optimiser sees. A call in training mode moves them.
    """

    centers: Tensor

    def __init__(self, classes: int, width: int, alpha: float = 0.5) -> None:
        super().__init__()
        if not 0 <= alpha <= 1:
            raise InputError(f"alpha must be between 0 and 1, not {alpha}")
        self.alpha = alpha
        self.register_buffer("centers", torch.zeros(classes, width))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to a scalar."""
        x, y = checked(features, labels, *self.centers.shape)
        c_y = look_up(self.centers, y, moving=self.training)
        loss = 0.5 * (x - c_y).square().sum(dim=1)
        if self.training:
            self.update(x, y)
        return loss.sum() / max(len(y), 1)

    @torch.no_grad()
    def update(self, features: Tensor, labels: Tensor) -> None:
        """Δc_j = Σ_{i: y_i = j} (c_j − x_i) / (1 + n_j), then c_j ← c_j − α Δc_j."""
        c = self.centers
        x, y = checked(features, labels, *c.shape)
        x, y = without_overflow(x.to(c.dtype), y)
        if self.training:
            x, y = from_all_processes(x, y)
        n = c.new_zeros(len(c)).index_add_(0, y, c.new_ones(len(y)))
        delta = (c[y] - x) / (1 + n[y, None])
        c.index_add_(0, y, -self.alpha * delta)
