"""The one training loop for every MNIST loss."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from lossbook import losses
from lossbook.config import MnistConfig
from lossbook.core import hardware
from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick
from lossbook.mnist import data, networks
from lossbook.mnist.schedules import SCHEDULES

Loss = Callable[[Tensor, Tensor], Tensor]
SNAPSHOT_SHARES = (0.02, 0.08, 0.3, 1.0)  # How far through training the features are drawn.
SNAPSHOT_IMAGES = 1000


class Objective(nn.Module):
    """What a run minimises: features (B, 2) and labels (B,) to a scalar."""

    def __init__(self, config: MnistConfig) -> None:
        super().__init__()
        self.config = config
        self.softmax = losses.SoftmaxLoss(data.CLASSES, width=2)
        self.center = losses.CenterLoss(data.CLASSES, width=2, alpha=config.alpha)
        self.custom: Loss

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        config = self.config
        match config.loss:
            case "softmax":
                return self.softmax(x, y)
            case "center":
                return self.softmax(x, y) + config.lam * self.center(x, y)
            case "center_only":
                return self.center(x, y)
            case "triplet":
                return losses.triplet_loss(x, y, config.margin, config.mining, config.normalize)
        return self.custom(x, y)


def batches(count: int, size: int, generator: torch.Generator) -> Iterator[Tensor]:
    """Endless full batches of row numbers, reshuffled for each pass over the images."""
    waiting = torch.empty(0, dtype=torch.long)
    while True:
        while len(waiting) < size:
            waiting = torch.cat([waiting, torch.randperm(count, generator=generator)])
        batch, waiting = waiting[:size], waiting[size:]
        yield batch


@torch.no_grad()
def features(network: nn.Module, images: Tensor) -> np.ndarray:
    """(N, 1, 28, 28) to (N, 2), in evaluation mode."""
    device = next(network.parameters()).device
    network.eval()
    points = torch.cat([network(batch.to(device)) for batch in images.split(250)])
    network.train()
    return points.cpu().numpy()


def fit(
    config: MnistConfig, tick: Tick, custom: Loss | None = None
) -> tuple[nn.Module, Objective, Arrays]:
    """The trained network and objective, and a history. Stops at a loss that is not finite."""
    device = hardware.resolve(config.device)
    generator = torch.Generator().manual_seed(config.seed)
    network, objective = networks.NETWORKS[config.network](), Objective(config)
    networks.initialise(nn.ModuleList([network, objective]), generator)
    if custom is not None:
        objective.custom = custom
    network.bf16 = hardware.native_bf16(device)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    objective.to(device)
    update = SCHEDULES[config.schedule](network, objective, config)

    train, test = data.train_and_test(config)
    images = train.images.to(device)
    labels = data.mislabel(train.labels, config.label_noise, generator).to(device)
    order = batches(len(labels), config.batch_size, generator)
    moments = {max(1, round(share * config.steps)) for share in SNAPSHOT_SHARES}
    curve = torch.full([config.steps], torch.nan, device=device)
    snapshots, centers = [], []

    for step, rows in zip(range(config.steps), order, strict=False):
        loss = objective(network(images[rows]), labels[rows])
        network.zero_grad()
        objective.zero_grad()
        loss.backward()
        update(step)

        curve[step] = loss.detach()
        tick(1)
        if step + 1 in moments:
            snapshots.append(features(network, test.images[:SNAPSHOT_IMAGES]))
            centers.append(objective.center.centers.cpu().numpy().copy())
        if step % 50 == 0 and not loss.isfinite():  # Rarely, as asking stalls a GPU.
            break

    history = {
        "loss_curve": curve.cpu().numpy(),
        "snapshot_steps": np.array(sorted(moments)[: len(snapshots)]),
        "snapshots": np.array(snapshots),
        "snapshot_centers": np.array(centers),
    }
    return network, objective, history
