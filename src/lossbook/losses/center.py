"""Center loss: each feature is drawn to the centre of its class."""

from torch import Tensor

from lossbook.losses.guards import Centers, checked_batch, mean, whole_batch


class CenterLoss(Centers):
    """CenterLoss(classes, width, alpha=0.5), of Wen et al. (2016).

    The centres (K, D) start at zero. A call in training mode moves them,
    and no optimiser sees them.
    """

    @checked_batch
    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """L_C = ½‖x − c_y‖², averaged over features (B, D) with labels (B,)."""
        x, c_y = features, self.center_of(labels)
        loss = mean(0.5 * (x - c_y).square().sum(dim=1))
        if self.training:
            self.update(features, labels)
        return loss

    @whole_batch
    def update(self, features: Tensor, labels: Tensor) -> None:
        """Δc_j = Σ_{i: y_i = j} (c_j − x_i) / (1 + n_j), then c_j ← c_j − α Δc_j."""
        x, y, c = features, labels, self.centers
        n = c.new_zeros(len(c)).index_add_(0, y, c.new_ones(len(y)))  # Images of each class.
        delta = (c[y] - x) / (1 + n[y, None])
        c.index_add_(0, y, -self.alpha * delta)
