"""Asking a network about many images, without changing it."""

import torch
from torch import Tensor, nn

BATCH = 250


@torch.no_grad()
def outputs(network: nn.Module, images: Tensor) -> Tensor:
    """Its outputs in evaluation mode, on its own device. It is left in the mode that it had."""
    device = next(network.parameters()).device
    was_training = network.training
    network.eval()
    found = torch.cat([network(batch.to(device)) for batch in images.split(BATCH)])
    network.train(was_training)
    return found
