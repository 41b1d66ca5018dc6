"""Center loss: each feature is drawn to the centre of its class."""

import torch
from torch import Tensor, nn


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
