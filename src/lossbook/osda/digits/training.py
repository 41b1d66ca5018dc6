"""The whole game, from pixels: the batches and the loop."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook.core.parallel import Tick
from lossbook.losses import reverse_gradient, unknown_logit
from lossbook.osda.digits.config import Config
from lossbook.osda.digits.data import Problem
from lossbook.osda.digits.network import Players


def distort(images: Tensor, rng: torch.Generator) -> Tensor:
    """Stretch, slant and shift each image (B, 1, 20, 20) at random, and vary its ink."""
    noise = 2 * torch.rand(len(images), 2, 3, generator=rng) - 1
    affine = torch.eye(2, 3) + noise * torch.tensor([0.3, 0.3, 0.15])
    grid = F.affine_grid(affine, list(images.shape), align_corners=False)
    moved = F.grid_sample(images, grid, align_corners=False)
    ink = torch.empty(len(images), 1, 1, 1).uniform_(-0.7, 0.7, generator=rng).exp()
    return (ink * moved).clamp(max=1)


def draw_batch(problem: Problem, rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """64 distorted source images, their labels, and 64 target images."""
    source = torch.randint(len(problem.source), (64,), generator=rng)
    target = torch.randint(len(problem.target), (64,), generator=rng)
    distorted = distort(problem.source[source], rng)
    return distorted, problem.source_labels[source], problem.target[target]


def play(net: Players, problem: Problem, config: Config, rng: torch.Generator, tick: Tick) -> None:
    """Train G and C on the source, and set them against each other on the target."""
    boundary_loss = config.boundary_loss()  # bce, symmetric_kl, or None for the source alone
    device = net.C.weight.device
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    for step in range(config.steps):
        progress = step / config.steps
        optimiser.param_groups[0]["lr"] = 0.003 * (1 - progress)
        source, labels, target = (part.to(device) for part in draw_batch(problem, rng))

        logits = net.C(net.G(source))
        if boundary_loss is None:
            loss = F.cross_entropy(logits[:, :-1], labels)
        else:
            # G joins the game gradually, since at first it cannot tell any digits apart.
            features = reverse_gradient(net.G(target), progress)
            z = unknown_logit(net.C(features))
            adversarial_loss = boundary_loss(z, config.t).mean()
            loss = F.cross_entropy(logits, labels) + config.lambda1 * adversarial_loss

        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        tick(1)
