"""The one training loop for every feature loss, network and data set."""

import threading
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from lossbook.core import hardware
from lossbook.core.errors import InputError
from lossbook.core.evaluation import outputs
from lossbook.mnist import fourier, networks
from lossbook.mnist.networks import FeatureNetwork
from lossbook.mnist.objective import Objective
from lossbook.mnist.schedules import Update

_BUILDING = threading.Lock()  # New layers draw from torch's global generator, which threads share.


def start(
    make_network: Callable[[], FeatureNetwork], objective: Objective, classes: int, seed: int
) -> tuple[FeatureNetwork, torch.Generator]:
    """Build the objective and a network. Returns the network, and the generator for the batches.

    The objective never sees that generator, so under one seed every loss has the same first
    weights and the same batches, whatever it draws for itself.
    """
    with _BUILDING, hardware.seeded(seed, hardware.CPU):
        network = make_network()
        width = network.plane.out_features
        objective.build(classes, width)
    generator = torch.Generator().manual_seed(seed)
    networks.initialise(network, generator)
    objective.start_from(networks.xavier(torch.empty(classes, width), generator))
    return network, generator


def place(network: FeatureNetwork, device: torch.device, bf16: bool = True) -> FeatureNetwork:
    """Move a network to `device`, in the quickest form there. `bf16=False` keeps to float32."""
    network.bf16 = bf16 and hardware.native_bf16(device)
    if device.type == "cpu" and fourier.suits(network.body):
        network.body = fourier.FourierSequential(*network.body)
    return network.to(device, memory_format=hardware.memory_format(device))  # type: ignore[call-overload]


def batches(count: int, size: int, generator: torch.Generator) -> Iterator[Tensor]:
    """Endless full batches of row numbers, reshuffled for each pass over the images."""
    waiting = torch.empty(0, dtype=torch.long)
    while True:
        while len(waiting) < size:
            waiting = torch.cat([waiting, torch.randperm(count, generator=generator)])
        batch, waiting = waiting[:size], waiting[size:]
        yield batch


def fit(
    network: nn.Module,
    objective: Objective,
    stream: Iterable[tuple[Tensor, Tensor]],
    update: Update,
    steps: int,
    after_step: Callable[[int], object],
) -> np.ndarray:
    """Train on batches of images and labels, and return the loss at each step.

    `after_step` is told how many steps are done. Training stops at a loss that is not finite.
    """
    head = objective.state()
    curve = torch.full([steps], torch.nan, device=next(network.parameters()).device)
    for step, (images, labels) in zip(range(steps), stream, strict=False):
        loss = objective.forward(network(images), labels)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise InputError("A feature loss must return one number, as a tensor: take the mean")
        network.zero_grad()
        head.zero_grad()
        loss.backward()
        update(step)

        curve[step] = loss.detach()
        after_step(step + 1)
        if step % 50 == 0 and not loss.isfinite():  # Rarely, as asking stalls a GPU.
            break
    return curve.cpu().numpy()


@torch.no_grad()
def features(network: nn.Module, objective: Objective, images: Tensor) -> np.ndarray:
    """(N, C, S, S) to (N, D), in evaluation mode and as the objective sees them."""
    return objective.project(outputs(network, images)).cpu().numpy()
