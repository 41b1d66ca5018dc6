"""A finished run that still has its network."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from lossbook.core import hardware
from lossbook.core.errors import InputError
from lossbook.mnist import experiment, pixels, training, weights
from lossbook.mnist.config import Config
from lossbook.mnist.networks import FeatureNetwork
from lossbook.mnist.objective import Objective
from lossbook.runs import Run

FIRST_LAYER = f"{weights.PREFIX}network.body.0.weight"


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class TrainedRun(Run):
    """A `Run` that can embed new images, whether it was just trained or came from the cache."""

    config: Config

    @property
    def _channels(self) -> int:
        if self.status == "diverged":
            raise InputError("The run diverged, so it has no network")
        return self[FIRST_LAYER].shape[2]

    def _restored(self) -> tuple[FeatureNetwork, Objective]:
        channels = self._channels
        network, objective, _ = experiment.untrained(self.config, len(self.classes), channels)
        weights.restore(network, objective, self.arrays)
        return network, objective

    @cached_property
    def network(self) -> nn.Module:
        """The trained network: an ordinary module, on the CPU and in evaluation mode.

        It takes pixels from 0 to 255, (B, C, 28, 28), and returns features (B, `width`).
        """
        network, _ = self._restored()
        network.bf16 = hardware.native_bf16(hardware.CPU)
        return network

    @cached_property
    def objective(self) -> Objective:
        """The trained loss, on the CPU. Its `scores` classify features."""
        return self._restored()[1]

    def embed(self, images: Sequence[str | Path] | np.ndarray | Tensor) -> np.ndarray:
        """The features (N, `width`) of a list of image files, or of an array of images.

        They are prepared and computed as the run's own `test_features` were.
        """
        prepared = pixels.with_channels(pixels.from_anything(images), self._channels)
        if not len(prepared):
            return np.empty((0, self.config.width), np.float32)
        network, objective = self._restored()
        device = hardware.resolve(self.config.device)
        objective.move_to(device)
        return training.features(training.place(network, device), objective, prepared)
