"""The moments that a game keeps for its replay. Target labels only colour the dots."""

import itertools

import numpy as np
import torch
from torch import Tensor

from lossbook.core.cache import Arrays
from lossbook.core.moments import IMAGES, Recorder
from lossbook.core.parallel import Tick
from lossbook.osda.digits.config import Config
from lossbook.osda.digits.data import Problem
from lossbook.osda.digits.network import Players
from lossbook.osda.method_config import SOURCE_ONLY
from lossbook.osda.training import decide

FROM_SOURCE = IMAGES // 4
FROM_TARGET = IMAGES - FROM_SOURCE


class Replay:
    """Follows the first images of each domain through a game."""

    def __init__(self, net: Players, problem: Problem, config: Config) -> None:
        self._net, self._source_only = net, config.loss == SOURCE_ONLY
        self._source_labels = problem.source_labels[:FROM_SOURCE]
        self._images = torch.cat([problem.source[:FROM_SOURCE], problem.target[:FROM_TARGET]])
        self._recorder = Recorder(config.steps, net.G, self._images, lambda: net.C)

    def watching(self, tick: Tick) -> Tick:
        """A `tick` for the loop to call after each step, which also keeps the moments."""
        done = itertools.count(1)

        def after_step(steps: int) -> None:
            tick(steps)
            self._recorder.watch(next(done))

        return after_step

    def arrays(self, target_labels: np.ndarray) -> Arrays:
        return self._recorder.arrays(
            torch.stack(list(self._recorder.revisit())).cpu().numpy(),
            self._classify,
            images=(255 * self._images).round().byte(),
            labels=np.concatenate([self._source_labels, target_labels[:FROM_TARGET]]),
            is_source=np.arange(len(self._images)) < len(self._source_labels),
        )

    def _classify(self, features: Tensor) -> Tensor:
        labels, _ = decide(self._net.C(features).cpu(), self._source_only)
        return labels
