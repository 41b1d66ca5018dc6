"""What a run keeps for a replay of its training, if its config has `replay=True`.

With M snapshots, N images, K classes and features of width D, these are arrays of the run:

- `replay/steps` (M,), `replay/features` (M, N, D), and `replay/centers` (M, K, D) if there are any
- `replay/labels` (N,), and `replay/images` (N, C, S, S) as bytes, unless the inputs are vectors
- `replay/is_source` (N,), where the images come from two domains. There, the label K is unknown
- `replay/regions` (M, PIXELS, PIXELS), for a classifier of width 2: its answers all over `views`
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lossbook.core import hardware
from lossbook.core.cache import Arrays

Classify = Callable[[Tensor], Tensor]  # Features (N, D) to labels (N,).
PREFIX = "replay/"
SNAPSHOTS, IMAGES, PIXELS = 50, 400, 200


def chosen_steps(steps: int) -> list[int]:
    """From the first step to the last, and closest together early on, when most is happening."""
    count = min(SNAPSHOTS, steps)
    spare = (steps - count) * np.linspace(0, 1, count) ** 2
    return (np.arange(1, count + 1) + spare.round().astype(int)).tolist()


class Replay:
    """A callback that keeps the features of `images`, and the state of `head`, now and then.

    The head is asked nothing until training is over, as asking might change it.
    """

    def __init__(self, steps: int, network: nn.Module, images: Tensor, head: nn.Module) -> None:
        self._steps = chosen_steps(steps)
        self._network, self._images, self._head = network, images, head
        self._device = next(network.parameters()).device
        self._snapshots: list[tuple[Tensor, dict[str, Any]]] = []

    def __call__(self, done: int) -> None:
        """Call it after every step. In evaluation mode, a network learns and draws nothing."""
        if done in self._steps:
            features = hardware.outputs(self._network, self._images)
            self._snapshots.append((features, copy.deepcopy(self._head.state_dict())))

    def revisit(self) -> Iterator[Tensor]:
        """The features of each snapshot in turn, with the head put back as it was then."""
        for features, state in self._snapshots:
            self._head.load_state_dict(state)
            yield features

    @torch.no_grad()
    def arrays(self, features: np.ndarray, classify: Classify | None, **more: Any) -> Arrays:
        """The replay of `features` (M, N, D), with the regions of `classify`, and the rest."""
        more |= {"steps": self._steps, "features": features}
        if classify and features.shape[2] == 2:
            shown = np.concatenate([features, more.get("centers", features)], axis=1)
            pairs = zip(self.revisit(), views(shown), strict=True)
            more["regions"] = [self._regions(view, classify) for _, view in pairs]
        return {PREFIX + name: np.asarray(value) for name, value in more.items()}

    def _regions(self, view: np.ndarray, classify: Classify) -> np.ndarray:
        """The class of every pixel of a view, from the top row down."""
        left, right, bottom, top = view
        middles = (np.arange(PIXELS) + 0.5) / PIXELS
        x, y = np.meshgrid(left + (right - left) * middles, top - (top - bottom) * middles)
        points = torch.tensor(np.column_stack([x.flat, y.flat])).float().to(self._device)
        classes = torch.cat([classify(part) for part in points.split(4000)]).cpu()
        return classes.view(PIXELS, PIXELS).numpy().astype(np.min_scalar_type(int(classes.max())))


def views(points: np.ndarray) -> np.ndarray:
    """For points (M, N, 2), squares (M, 4) as left, right, bottom and top.

    Each holds its snapshot and all later ones, so that a replay only ever zooms in.
    """
    low = np.minimum.accumulate(points.min(axis=1)[::-1])[::-1].astype(float)
    high = np.maximum.accumulate(points.max(axis=1)[::-1])[::-1].astype(float)
    reach = 0.63 * (high - low).max(axis=1) + 1e-5
    x, y = ((low + high) / 2).T
    return np.column_stack([x - reach, x + reach, y - reach, y + reach])


def removed(arrays: Arrays) -> Arrays:
    """A run's arrays without those of its replay."""
    return {name: array for name, array in arrays.items() if not name.startswith(PREFIX)}
