"""Training with a loss that is a bare function or module."""

import copy
import dataclasses
from collections.abc import Callable, Iterable

from torch import Tensor

from lossbook.core.config import keyword_settings
from lossbook.mnist.config import Config
from lossbook.mnist.objective import Objective
from lossbook.mnist.runs import train_all
from lossbook.mnist.trained import TrainedRun

Loss = Callable[[Tensor, Tensor], Tensor]


def train_custom(configs: Iterable[Config], loss: Loss, name: str) -> list[TrainedRun]:
    """As `train_all`, with your own `loss(features, labels)`. Never cached.

    A function's further arguments, with their defaults, become columns. If `loss` is a module,
    each run trains a copy of it, so all start from the same weights. It is scored as a classifier
    if it has a method `scores` or, as in pytorch-metric-learning, `get_logits`.
    """

    class _Custom(Objective):
        def build(self, classes: int, width: int) -> None:
            self.loss = copy.deepcopy(loss)

        def forward(self, features: Tensor, labels: Tensor) -> Tensor:
            return self.loss(features, labels)

        def scores(self, features: Tensor) -> Tensor | None:
            classify = getattr(self.loss, "scores", None) or getattr(self.loss, "get_logits", None)
            return classify(features) if classify else None

    settings = {"loss": name}
    for key, value in keyword_settings(loss).items():
        settings[f"loss_{key}" if key in Config.model_fields else key] = value
    runs = train_all(config.replace(loss=_Custom) for config in configs)
    return [dataclasses.replace(run.described(**settings), title=name) for run in runs]
