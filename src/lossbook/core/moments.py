"""What a run keeps for a replay, if its config has `replay=True`.

With M moments, N images, K classes and features of width D, these are arrays of the run:

- `replay/steps` (M,), `replay/features` (M, N, D), and `replay/centers` (M, K, D) if there are any
- `replay/images` (N, C, S, S) as bytes, and `replay/labels` (N,), where K means unknown
- `replay/is_source` (N,), where the images come from two domains
- `replay/regions` (M, PIXELS, PIXELS), for a classifier of width 2: its answers all over `views`
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lossbook.core.cache import Arrays
from lossbook.core.evaluation import outputs
from lossbook.core.jobs import Jobs
from lossbook.core.views import views

Classify = Callable[[Tensor], Tensor]  # Features (N, D) to labels (N,).
PREFIX = "replay/"
MOMENTS, IMAGES, PIXELS = 50, 400, 200


def chosen_steps(steps: int) -> list[int]:
    """From the first step to the last, and closest together early on, when most is happening."""
    count = min(MOMENTS, steps)
    spare = (steps - count) * np.linspace(0, 1, count) ** 2
    return (np.arange(1, count + 1) + spare.round().astype(int)).tolist()


class Recorder:
    """Keeps the features that `network` gives `images`, and the state of `head()`, now and then.

    The head is asked nothing until training is over, as asking might change it.
    """

    def __init__(
        self, steps: int, network: nn.Module, images: Tensor, head: Callable[[], nn.Module]
    ) -> None:
        self._steps = chosen_steps(steps)
        self._network, self._images, self._head = network, images, head
        self._device = next(network.parameters()).device
        self._kept: list[tuple[Tensor, dict[str, Any]]] = []

    def watch(self, done: int) -> None:
        """Call it after every step. In evaluation mode, a network learns and draws nothing."""
        if done in self._steps:
            features = outputs(self._network, self._images)
            self._kept.append((features, copy.deepcopy(self._head().state_dict())))

    def revisit(self) -> Iterator[Tensor]:
        """The features of each moment in turn, with the head put back as it was then."""
        for features, state in self._kept:
            self._head().load_state_dict(state)
            yield features

    @torch.no_grad()
    def arrays(self, features: np.ndarray, classify: Classify | None, **kept: Any) -> Arrays:
        """The replay of `features` (M, N, D), with the regions of `classify`, and the rest."""
        kept |= {"steps": self._steps, "features": features}
        if classify and features.shape[2] == 2:
            shown = np.concatenate([features, kept.get("centers", features)], axis=1)
            pairs = zip(self.revisit(), views(shown), strict=True)
            kept["regions"] = [self._regions(view, classify) for _, view in pairs]
        return {PREFIX + name: np.asarray(value) for name, value in kept.items()}

    def _regions(self, view: np.ndarray, classify: Classify) -> np.ndarray:
        """The class of every pixel of a view, from the top row down."""
        left, right, bottom, top = view
        middles = (np.arange(PIXELS) + 0.5) / PIXELS
        x, y = np.meshgrid(left + (right - left) * middles, top - (top - bottom) * middles)
        points = torch.tensor(np.column_stack([x.flat, y.flat])).float().to(self._device)
        classes = torch.cat([classify(part) for part in points.split(4000)]).cpu()
        return classes.view(PIXELS, PIXELS).numpy().astype(np.min_scalar_type(int(classes.max())))


def results(jobs: Jobs[Any], configs: Sequence[Any], cached: bool) -> list[Arrays]:
    """As `jobs.results`, but a cached run with a replay also serves a config that wants none.

    That config does not get the replay, so no result depends on what the cache held.
    """
    at_hand = []
    for config in configs:
        with_replay = config.replace(replay=True)
        at_hand.append(with_replay if cached and jobs.entry(with_replay).exists() else config)
    found = zip(configs, jobs.results(at_hand, cached), strict=True)
    return [arrays if config.replay else without_replay(arrays) for config, arrays in found]


def without_replay(arrays: Arrays) -> Arrays:
    return {name: array for name, array in arrays.items() if not name.startswith(PREFIX)}
