"""Trained weights as plain arrays, which the cache can keep without a pickle."""

import numpy as np
import torch
from torch import nn

from lossbook.core.cache import Arrays
from lossbook.mnist.objective import Objective

PREFIX = "weights/"


def _together(network: nn.Module, objective: Objective) -> nn.Module:
    return nn.ModuleDict({"network": network, "head": objective.state()})


def as_arrays(network: nn.Module, objective: Objective) -> Arrays:
    """Each has an extra first axis, as a run's single values are taken for measures."""
    state = _together(network, objective).state_dict()
    return {PREFIX + name: np.array(tensor.cpu()[None].numpy()) for name, tensor in state.items()}


def restore(network: nn.Module, objective: Objective, arrays: Arrays) -> None:
    state = {
        name.removeprefix(PREFIX): torch.from_numpy(array)[0]
        for name, array in arrays.items()
        if name.startswith(PREFIX)
    }
    _together(network, objective).eval().load_state_dict(state)
