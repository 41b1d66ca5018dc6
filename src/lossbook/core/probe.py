"""One training step, to see whether a GPU computes what the CPU does."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lossbook.losses import CenterLoss

TOLERANCE = 0.02  # Well above the rounding of TF32, which CUDA uses for convolutions.


def disagreement(found: dict[str, Tensor], expected: dict[str, Tensor]) -> str:
    """The first result of `step` that differs by more than rounding, in words. Empty if none."""
    for name, value in expected.items():
        error = float((found[name] - value).norm() / value.norm())
        if not error < TOLERANCE:  # Also true of NaN.
            return f"{name} is {error:.0%} away from the CPU's"
    return ""


@torch.inference_mode(False)  # Which also turns gradients on, whatever the caller is doing.
def step(device: torch.device, layout: torch.memory_format) -> dict[str, Tensor]:
    """The loss, gradients and centres after a step. Draws only from the CPU's generator."""
    # Tanh, as at ReLU's kink a rounding error can change a gradient entirely.
    network = nn.Sequential(
        nn.Conv2d(1, 16, 3, bias=False), nn.BatchNorm2d(16), nn.Tanh(),
        nn.Conv2d(16, 16, 3, stride=2, bias=False), nn.BatchNorm2d(16), nn.Tanh(),
        nn.Flatten(), nn.Linear(16 * 4 * 4, 4),
    )  # fmt: skip
    network.to(device, memory_format=layout)  # type: ignore[call-overload]
    center = CenterLoss(4, 4).to(device)
    images = torch.randn(32, 1, 12, 12).to(device, memory_format=layout)
    labels = torch.randint(4, [32]).to(device)

    features = network(images)
    loss = F.cross_entropy(features, labels) + center(features, labels)
    names, weights = zip(*network.named_parameters(), strict=True)
    gradients = torch.autograd.grad(loss, weights)

    results = {"the loss": loss, "the update of the centres": center.centers}
    for name, gradient in zip(names, gradients, strict=True):
        results[f"the gradient of layer {name}"] = gradient
    return {name: value.detach().cpu() for name, value in results.items()}
